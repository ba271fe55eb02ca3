-- Journals, from their creation to their removal.

local LOAD_BYTES, LOAD_RECORDS = 4 * 1024 * 1024, 2000

local function next_order()
  local order = number_after(call('GET', shard .. 'order'))
  call('SET', shard .. 'order', order)
  return order
end

local function apply_commit(execution, from, count)
  local entry, status, summary, wake_at, needs = key_of(execution, 'entry'), take(), take(), take(), take_optional()
  for _ = 1, take_number() do
    local id = take()
    call('ZREM', key_of(execution, 'unread'), id)
    call('HDEL', key_of(execution, 'bodies'), id)
  end
  -- The other arguments are the records' fields and values. Lua can pass on only some thousands at once.
  for first = taken + 1, execution.length == from and #ARGV or 0, 1000 do
    call('HSET', key_of(execution, 'journal'), unpack(ARGV, first, math.min(first + 999, #ARGV)))
  end
  if status ~= execution.status then
    if execution.status then remove_from_listings(execution, execution.status) end
    add_to_listings(execution, status)
  end
  call('HSET', entry, 'length', digits(from + count), 'status', status, 'summary', summary, 'wake_at', wake_at,
    'updated_at', digits(now))
  if needs then call('HSET', entry, 'needs', needs) end
  execution.wake_at, execution.needs = tonumber(wake_at), needs or execution.needs
  reschedule(execution)
end

local function create()
  local execution, incarnation = take_execution(), take()
  local workflow, lease, order, from, count = take(), take_number(), take_optional(), take_number(), take_number()
  if execution.incarnation == incarnation then return end
  if execution.incarnation then refuse('EXISTS') end
  if from ~= 0 then refuse('FENCED') end
  execution.workflow, execution.lease, execution.length = workflow, lease_end(lease), 0
  execution.order = order or next_order()
  call('HSET', key_of(execution, 'entry'), 'incarnation', incarnation, 'token', '1', 'lease', digits(execution.lease),
    'workflow', workflow, 'order', execution.order, 'created_at', digits(now))
  add_to_listings(execution, false)
  apply_commit(execution, from, count)
end

local function commit()
  local execution, from, count = take_held(), take_number(), take_number()
  if execution.length ~= from and execution.length ~= from + count then refuse('FENCED') end
  apply_commit(execution, from, count)
end

local function load_records()
  local execution, from, limit, with_payloads = take_incarnation(), take_number(), take_number(), take() == '1'
  local journal, records, bytes = key_of(execution, 'journal'), {}, 0
  if from >= execution.length then return records end
  for position = from, math.min(execution.length, from + math.min(limit, LOAD_RECORDS)) - 1 do
    local field = digits(position)
    local head = call('HGET', journal, field) or refuse('INCOMPLETE')
    local payload = with_payloads and call('HGET', journal, field .. 'p') or ''
    records[#records + 1] = { head, payload }
    bytes = bytes + #head + #payload
    if bytes >= LOAD_BYTES then break end
  end
  return records
end

local function delete()
  if receipt() then return end
  local execution = take_held()
  local place = call('HMGET', key_of(execution, 'entry'), 'line', 'line_needs')
  if place[1] then
    leave_line(execution, place[1], place[2])
    leave_turn(execution, place[2], execution.workflow)
  end
  remove_from_listings(execution, false)
  remove_from_listings(execution, execution.status)
  for _, name in ipairs({ 'entry', 'journal', 'stamps', 'unread', 'bodies' }) do
    call('UNLINK', key_of(execution, name))
  end
  keep_receipt(true)
end
