-- Finds due executions. It reads the head of each line, so its cost follows the groups and not the executions.

local LINES = { 'timed', 'queued', 'leased' }

local function take_offer()
  local offer = { namespace = take_optional(), workflow = take_optional(), abilities = {} }
  while has_arguments() do offer.abilities[take()] = true end
  return offer
end

local function covers(offer, needs)
  for _, need in ipairs(cjson.decode(needs)) do
    if not offer.abilities[need] then return false end
  end
  return true
end

local function comes_before(one, other)
  if one.wait ~= other.wait then return one.wait < other.wait end
  if one.tier ~= other.tier then return one.tier < other.tier end
  return one.rank < other.rank
end

local function head_of(namespace, line, needs)
  local space = shard .. part(namespace)
  local first = call('ZRANGE', line_key(space, line, needs), 0, 0, 'WITHSCORES')
  if not first[1] then return nil end
  local score = tonumber(first[2])
  local head = { namespace = namespace, space = space, id = first[1], line = line, needs = needs, rank = score }
  head.wait = line == 'queued' and 0 or math.max(score - now, 0)
  head.tier = line == 'timed' and 0 or 1
  if line == 'leased' then head.rank = tonumber(call('HGET', key_of(head, 'entry'), 'order')) or 0 end
  return head
end

-- Calls `visit` with the namespace and the needs of each group that an offer covers.
local function each_group(offer, visit)
  for _, namespace in ipairs(offer.namespace and { offer.namespace } or call('SMEMBERS', shard .. 'namespaces')) do
    for _, needs in ipairs(call('SMEMBERS', shard .. part(namespace) .. 'groups')) do
      if covers(offer, needs) then visit(namespace, needs) end
    end
  end
end

local function next_for(offer)
  local best
  each_group(offer, function(namespace, needs)
    for _, line in ipairs(LINES) do
      local head = head_of(namespace, line, needs)
      if head and (not best or comes_before(head, best)) then best = head end
    end
  end)
  return best
end

-- The due execution that a workflow's turn has next: one whose time has come, or else the first that is queued.
local function head_of_turn(namespace, needs, workflow)
  local turn = turn_key(shard .. part(namespace), needs, workflow)
  while true do
    local id = call('ZRANGEBYSCORE', turn, 0, digits(now), 'LIMIT', 0, 1)[1]
      or call('ZRANGEBYSCORE', turn, '-inf', '(0', 'LIMIT', 0, 1)[1]
    if not id then return nil end
    local execution = read_execution(namespace, id)
    local place = execution.workflow == workflow and execution.needs == needs and place_of(execution)
    if place and place.due_at <= now then return execution end
    if place then join_turn(execution, place) else leave_turn(execution, needs, workflow) end
  end
end

-- It first gives the head of each line its turn, in case the first release put it there.
local function due_workflows()
  local due = {}
  each_group(take_offer(), function(namespace, needs)
    for _, line in ipairs(LINES) do
      local head = head_of(namespace, line, needs)
      local execution = head and head.wait == 0 and read_execution(namespace, head.id)
      local place = execution and execution.needs == needs and place_of(execution)
      if place then
        join_turn(execution, place)
      elseif execution then
        leave_line(execution, line, needs)
      end
    end
    for _, workflow in ipairs(call('SMEMBERS', shard .. part(namespace) .. 'turns:' .. needs)) do
      if head_of_turn(namespace, needs, workflow) then due[#due + 1] = { namespace, workflow } end
    end
  end)
  return due
end

local function next_of_workflow(offer)
  local best
  local function rank(execution) return (execution.wake_at == 0 and 2 ^ 52 or 0) + execution.order end
  each_group(offer, function(namespace, needs)
    local head = head_of_turn(namespace, needs, offer.workflow)
    if head and (not best or rank(head) < rank(best)) then best = head end
  end)
  return best
end

local function peek_due()
  local head = next_for(take_offer())
  return head and { digits(head.wait), head.tier, digits(math.max(head.rank, 0)) }
end

local function claim_due()
  local millis, offer = take_number(), take_offer()
  local granted = grant_again(millis)
  if not granted and offer.workflow then
    local execution = next_of_workflow(offer)
    return execution and grant(execution, millis)
  end
  while not granted do
    local head = next_for(offer)
    if not head or head.wait > 0 then return nil end
    local execution = read_execution(head.namespace, head.id)
    if execution.needs == head.needs then
      granted = grant(execution, millis)
    else
      -- Its entry was evicted or removed by hand, which must not stop the others.
      leave_line(execution, head.line, head.needs)
    end
  end
  return granted
end

local function count_due()
  local space, count = shard .. part(take()), 0
  for _, needs in ipairs(call('SMEMBERS', space .. 'groups')) do
    count = count + call('ZCARD', line_key(space, 'queued', needs))
      + call('ZCOUNT', line_key(space, 'timed', needs), '-inf', digits(now))
      + call('ZCOUNT', line_key(space, 'leased', needs), '-inf', digits(now))
  end
  return count
end
