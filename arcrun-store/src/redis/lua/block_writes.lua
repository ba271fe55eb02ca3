-- Writes blocks, and keeps their indexes in step.

local function indexes_of(shelf, document_type, page, tags)
  local indexes = { shelf .. 'all', shelf .. 'type:' .. document_type, shelf .. 'page:' .. page }
  for _, tag in ipairs(cjson.decode(tags)) do indexes[#indexes + 1] = shelf .. 'tag:' .. tag end
  return indexes
end

local function add_to_word_total(shelf, change)
  if change ~= 0 and call('INCRBY', shelf .. 'words', digits(change)) == 0 then call('DEL', shelf .. 'words') end
end

-- Gives the order of the block, if there was one.
local function remove(shelf, id)
  local old = call('HMGET', block_key(shelf, id), 'order', 'type', 'page', 'tags', 'words', 'length')
  if not old[1] then return nil end
  for _, index in ipairs(indexes_of(shelf, old[2], old[3], old[4])) do call('ZREM', index, id) end
  for word in pairs(cjson.decode(old[5])) do call('HDEL', shelf .. 'word:' .. word, id) end
  add_to_word_total(shelf, -old[6])
  call('UNLINK', block_key(shelf, id))
  return old[1]
end

local function take_and_store(shelf, id)
  local document_type, page, tags, created_at, metadata, content = take(), take(), take(), take(), take(), take()
  local words, length = take(), take()
  local order = remove(shelf, id) or digits(call('INCR', space .. 'block-order'))
  call('HSET', block_key(shelf, id), 'order', order, 'type', document_type, 'page', page, 'tags', tags,
    'created_at', created_at, 'metadata', metadata, 'content', content, 'words', words, 'length', length)
  for _, index in ipairs(indexes_of(shelf, document_type, page, tags)) do call('ZADD', index, order, id) end
  -- With all that ranking needs, so that a search reads only the blocks that it gives.
  for word, count in pairs(cjson.decode(words)) do
    call('HSET', shelf .. 'word:' .. word, id, count .. ' ' .. length .. ' ' .. order)
  end
  add_to_word_total(shelf, tonumber(length))
end

local function store_the_rest()
  while has_arguments() do
    local shelf = shelf_of(take())
    take_and_store(shelf, take())
  end
  keep_receipt(true)
end

local function insert_block()
  if receipt() then return nil end
  local shelf, id = shelf_of(take()), take()
  local existing = read_block(shelf, id)
  if existing then return existing end
  take_and_store(shelf, id)
  keep_receipt(true)
end

local function put_block()
  if not receipt() then store_the_rest() end
end

local function replace_blocks()
  if receipt() then return end
  local query = take_query()
  for id in walk(query.index, false, false, math.huge) do
    if fits(query, id) then remove(query.shelf, id) end
  end
  store_the_rest()
end

local function delete_block()
  local shelf, id = shelf_of(take()), take()
  return (receipt() or remove(shelf, id) and keep_receipt(true)) and 1 or 0
end
