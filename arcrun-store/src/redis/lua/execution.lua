-- One execution: its keys, its fence, and its place among those that workers may adopt.

-- The status of an execution that has lost one of its keys, as to an eviction.
local DAMAGED = 'damaged'

local function key_of(execution, name)
  return execution.space .. name .. ':' .. execution.id
end

-- `lease` is when the claim ends, and false after a release. `incarnation` is false if there is no such execution.
local function read_execution(namespace, id)
  local execution = { namespace = namespace, id = id, space = shard .. part(namespace) }
  local stored = call('HMGET', key_of(execution, 'entry'),
    'incarnation', 'token', 'lease', 'length', 'status', 'workflow', 'order', 'wake_at', 'needs')
  execution.incarnation, execution.token, execution.lease = stored[1], stored[2], tonumber(stored[3]) or false
  execution.length, execution.status, execution.workflow = tonumber(stored[4]), stored[5], stored[6]
  execution.order, execution.wake_at, execution.needs = stored[7], tonumber(stored[8]), stored[9]
  -- A journal that has lost its entry keeps its id taken, and can be claimed so as to be removed.
  if not execution.incarnation and call('EXISTS', key_of(execution, 'journal')) == 1 then
    execution.incarnation, execution.status, execution.workflow = DAMAGED, DAMAGED, ''
    execution.order, execution.length = '0', 0
  end
  return execution
end

local function take_execution()
  local namespace = take()
  return read_execution(namespace, take())
end

local function take_incarnation()
  local execution = take_execution()
  if execution.incarnation ~= take() then refuse('NOTFOUND') end
  return execution
end

local function is_held(execution, incarnation, token)
  return execution.lease and execution.incarnation == incarnation and execution.token == token
end

local function take_held()
  local execution, incarnation, token = take_execution(), take(), take()
  if not is_held(execution, incarnation, token) then refuse('FENCED') end
  return execution
end

local function is_owned(execution)
  return execution.lease and execution.lease > now
end

local function has_messages(execution)
  return call('EXISTS', key_of(execution, 'unread'), key_of(execution, 'bodies')) > 0
end

local function lease_end(millis)
  return millis > 0 and now + millis or 0
end

-- A user who may not publish still writes, and is heard at the next safety poll.
local function publish(channel, notification)
  redis.pcall('PUBLISH', channel, cjson.encode(notification))
end

-- Executions with the same needs are a group, which has three lines:
--   timed:  by when they are due;
--   queued: those with work now and no owner, by order;
--   leased: those with work now and an owner, by the end of the lease.
local function line_key(space, line, needs)
  return space .. line .. ':' .. needs
end

-- Nothing for an execution that no passing of time can make due.
local function place_of(execution)
  if not execution.needs then return nil end
  local free_at = is_owned(execution) and execution.lease or 0
  local line, due_at = 'timed', free_at
  if execution.wake_at == 0 then
    line = free_at > 0 and 'leased' or 'queued'
  elseif has_messages(execution) then
    due_at = math.max(free_at, math.min(execution.wake_at or now, now))
  elseif execution.wake_at then
    due_at = math.max(free_at, execution.wake_at)
  else
    return nil
  end
  return { line = line, needs = execution.needs, due_at = due_at }
end

local function leave_line(execution, line, needs)
  local space = execution.space
  call('ZREM', line_key(space, line, needs), execution.id)
  local lines_left =
    call('EXISTS', line_key(space, 'timed', needs), line_key(space, 'queued', needs), line_key(space, 'leased', needs))
  if lines_left == 0 then
    call('SREM', space .. 'groups', needs)
    if call('EXISTS', space .. 'groups') == 0 then call('SREM', shard .. 'namespaces', execution.namespace) end
  end
end

-- The same executions once more, in a sorted set for each workflow and group, so that a worker can take turns. Those that
-- are queued have negative scores, by order; the others have the time when they are due. The first release keeps none of
-- this up to date, so it is only a hint, which `due.lua` checks and mends.
local function turn_key(space, needs, workflow)
  return space .. 'turn:' .. part(needs) .. workflow
end

local function join_turn(execution, place)
  local score = place.line == 'queued' and execution.order - 2 ^ 52 or place.due_at
  call('ZADD', turn_key(execution.space, place.needs, execution.workflow), digits(score), execution.id)
  call('SADD', execution.space .. 'turns:' .. place.needs, execution.workflow)
end

local function leave_turn(execution, needs, workflow)
  local turn = turn_key(execution.space, needs, workflow)
  call('ZREM', turn, execution.id)
  if call('EXISTS', turn) == 0 then call('SREM', execution.space .. 'turns:' .. needs, workflow) end
end

-- Follows every change to a lease, an inbox, `wake_at` or `needs`.
local function reschedule(execution)
  if not execution.needs then return end
  local entry, space = key_of(execution, 'entry'), execution.space
  local stored, new = call('HMGET', entry, 'line', 'line_needs', 'due_at'), place_of(execution)
  local old = stored[1] and { line = stored[1], needs = stored[2], due_at = tonumber(stored[3]) }
  local is_same_group = old and new and old.needs == new.needs
  local is_same_line = is_same_group and old.line == new.line
  if is_same_line and old.due_at == new.due_at then return end
  if old and not is_same_line then leave_line(execution, old.line, old.needs) end
  if old and not is_same_group then leave_turn(execution, old.needs, execution.workflow) end
  if not new then
    if old then call('HDEL', entry, 'line', 'line_needs', 'due_at') end
    return
  end
  local score = new.line == 'queued' and execution.order or digits(new.due_at)
  call('ZADD', line_key(space, new.line, new.needs), score, execution.id)
  join_turn(execution, new)
  call('HSET', entry, 'line', new.line, 'line_needs', new.needs, 'due_at', digits(new.due_at))
  if not is_same_line then
    call('SADD', space .. 'groups', new.needs)
    call('SADD', shard .. 'namespaces', execution.namespace)
  end
  -- Workers already have a timer for the old time.
  if not is_same_group or new.due_at < old.due_at then
    publish('arcrun:work', { execution.namespace, new.needs, digits(math.max(new.due_at - now, 0)) })
  end
end

-- The sorted set that lists executions by order. Status and workflow may each be false, for any.
local function listing(space, status, workflow)
  return space .. 'list:' .. (status or 'all') .. (workflow and ':' .. workflow or '')
end

local function add_to_listings(execution, status)
  call('ZADD', listing(execution.space, status, false), execution.order, execution.id)
  call('ZADD', listing(execution.space, status, execution.workflow), execution.order, execution.id)
end

local function remove_from_listings(execution, status)
  call('ZREM', listing(execution.space, status, false), execution.id)
  call('ZREM', listing(execution.space, status, execution.workflow), execution.id)
end
