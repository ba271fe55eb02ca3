-- What is known of executions without their journals.

local function describe(execution)
  local rest =
    call('HMGET', key_of(execution, 'entry'), 'summary', 'wake_at', 'created_at', 'updated_at', 'has_stamps')
  local inbox_keys = call('EXISTS', key_of(execution, 'unread'), key_of(execution, 'bodies'))
  local is_whole = inbox_keys ~= 1
    and (execution.length == 0 or call('EXISTS', key_of(execution, 'journal')) == 1)
    and (not rest[5] or call('EXISTS', key_of(execution, 'stamps')) == 1)
  return {
    execution.id, execution.incarnation, execution.workflow, execution.order, is_whole and execution.status or DAMAGED,
    rest[1] or '', rest[2] ~= '' and rest[2], execution.needs, execution.length or false, rest[3] or '0', rest[4] or '0',
    is_owned(execution) and digits(execution.lease) or false, inbox_keys > 0 and 1 or 0,
  }
end

local function entry()
  local execution = take_execution()
  if not execution.incarnation then refuse('NOTFOUND') end
  return describe(execution)
end

local function list()
  local namespace, status, workflow = take(), take_optional(), take_optional()
  local updated_before, before, limit = tonumber(take_optional()), take_optional(), take_number()
  local space, entries = shard .. part(namespace), {}
  for id in walk(listing(space, status, workflow), before, true, limit) do
    if #entries >= limit then break end
    local updated_at = tonumber(call('HGET', key_of({ space = space, id = id }, 'entry'), 'updated_at'))
    if updated_at and (not updated_before or updated_at < updated_before) then
      -- One that was removed without its entry has left its id in some listings.
      local execution = read_execution(namespace, id)
      if (status or execution.status) == execution.status and (workflow or execution.workflow) == execution.workflow then
        entries[#entries + 1] = describe(execution)
      end
    end
  end
  return entries
end

-- An order is the time of creation in microseconds, so the listings are by time too.
local function count()
  local space, workflow, from, to, counts = shard .. part(take()), take_optional(), take(), take(), {}
  while has_arguments() do
    counts[#counts + 1] = call('ZCOUNT', listing(space, take(), workflow), from, '(' .. to)
  end
  return counts
end
