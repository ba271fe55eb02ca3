-- For a copy of the whole store.

-- One step of a scan, for the namespaces that have executions and the kinds that have blocks. Only a copy needs them, so no
-- set keeps them.
local function scan_shelves()
  local page, found = call('SCAN', take(), 'MATCH', shard .. '*all', 'COUNT', 5000), {}
  local function take_part(key)
    local length, rest = key:match('^(%d+):(.*)$')
    if length then return rest:sub(1, tonumber(length)), rest:sub(length + 2) end
  end
  for _, key in ipairs(page[2]) do
    local namespace, rest = take_part(key:sub(#shard + 1))
    if rest == 'list:all' then
      found[#found + 1] = { namespace, false }
    elseif rest and rest:sub(1, 7) == 'blocks:' then
      local kind, index = take_part(rest:sub(8))
      if index == 'all' then found[#found + 1] = { namespace, kind } end
    end
  end
  return { page[1], found }
end

local function hidden()
  local execution, messages = take_execution(), {}
  if not execution.incarnation then refuse('NOTFOUND') end
  local stamps = call('HGETALL', key_of(execution, 'stamps'))
  for at = 1, #stamps, 2 do
    local id = stamps[at]
    local place = tonumber(call('ZSCORE', key_of(execution, 'unread'), id)) or 0
    messages[#messages + 1] = { id, stamps[at + 1], call('HGET', key_of(execution, 'bodies'), id), place }
  end
  table.sort(messages, function(first, second) return first[4] < second[4] end)
  return { execution.token or '0', messages }
end

local function backdate()
  call('HSET', key_of(take_execution(), 'entry'), 'token', take(), 'created_at', take(), 'updated_at', take())
end
