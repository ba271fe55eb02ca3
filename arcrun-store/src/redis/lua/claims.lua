-- Ownership.

local function set_lease(execution, lease)
  execution.lease = lease
  call('HSET', key_of(execution, 'entry'), 'token', execution.token, 'lease', lease and digits(lease) or '')
  reschedule(execution)
end

local function grant(execution, millis)
  local follows_crash = execution.lease and execution.lease > 0 and '1' or '0'
  execution.token = number_after(execution.token)
  set_lease(execution, lease_end(millis))
  return keep_receipt({ execution.namespace, execution.id, execution.incarnation, execution.token, follows_crash })
end

-- The claim that this request was granted before, if it still holds.
local function grant_again(millis)
  local granted = receipt()
  local execution = granted and read_execution(granted[1], granted[2])
  if execution and is_held(execution, granted[3], granted[4]) then
    set_lease(execution, lease_end(millis))
    return granted
  end
end

local function claim()
  local execution, millis = take_execution(), take_number()
  local granted = grant_again(millis)
  if granted then return granted end
  if not execution.incarnation then refuse('NOTFOUND') end
  if is_owned(execution) then refuse('OWNED') end
  return grant(execution, millis)
end

local function renew()
  local execution = take_held()
  set_lease(execution, lease_end(take_number()))
end

local function release()
  if receipt() then return end
  local execution = take_held()
  if has_messages(execution) then refuse('MESSAGESWAITING') end
  set_lease(execution, false)
  keep_receipt(true)
end
