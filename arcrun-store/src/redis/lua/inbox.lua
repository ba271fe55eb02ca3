-- Messages to an execution's owner.

local function post()
  local execution, id, stamp, body = take_incarnation(), take(), take(), take()
  local stamps = key_of(execution, 'stamps')
  if call('HSETNX', stamps, id, stamp) == 0 then return call('HGET', stamps, id) end
  call('ZADD', key_of(execution, 'unread'), call('HLEN', stamps), id)
  call('HSET', key_of(execution, 'bodies'), id, body)
  call('HSET', key_of(execution, 'entry'), 'has_stamps', '1')
  reschedule(execution)
  if execution.lease then publish('arcrun:mail', { execution.namespace, execution.id }) end
  return stamp
end

local function inbox()
  local execution, messages = take_held(), {}
  for at, id in ipairs(call('ZRANGE', key_of(execution, 'unread'), 0, -1)) do
    local stamp, body = call('HGET', key_of(execution, 'stamps'), id), call('HGET', key_of(execution, 'bodies'), id)
    messages[at] = { id, stamp or refuse('INCOMPLETE'), body or refuse('INCOMPLETE') }
  end
  if #messages ~= call('HLEN', key_of(execution, 'bodies')) then refuse('INCOMPLETE') end
  return messages
end

local function peek_inbox()
  return has_messages(take_held()) and 1 or 0
end
