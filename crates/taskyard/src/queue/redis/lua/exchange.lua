-- Records outcomes, then claims. ARGV: the request, the queue, the number of tasks, the tasks, and
-- the outcomes.

local service, token, sequence, is_repeat, limit, byte_limit, kept_jobs, kept_age, prune_budget =
  parse('>c8c8I8BI4I6I6I6I4', ARGV[1])
local queue, outcomes_at = ARGV[2], 4 + ARGV[3]

-- An exchange that its sender gave up on can still arrive, even after its repeat. It would claim
-- jobs that nobody knows of, so the repeat leaves a fence.
local claim = service .. token
local fence = claim .. pack('>I8', sequence)
if between(FENCES, '(' .. fence, past(claim), '1')[1] then return commit(false) end
local lease_end = call('ZSCORE', LEASES, service)
if is_repeat == 1 then
  if lease_end then
    call('ZREMRANGEBYLEX', FENCES, '[' .. claim, past(claim))
    call('ZADD', FENCES, '0', fence)
  end
  release(claim, 0)
end

local refused = ''
if outcomes_at <= #ARGV then
  refused = record(queue, outcomes_at, kept_jobs > 0)
  prune(kept_jobs, kept_age, prune_budget)
end
flush()
local next_due = rouse(queue)

-- Moves a lane's cursor to its next ready run. Returns whether it has one.
local function advance(lane)
  lane.at = lane.at + 1
  if lane.at > #lane.page and #lane.page == lane.page_size then
    lane.page_size = min(lane.page_size * 4, 256)
    lane.page = between(READY, '(' .. lane.page[#lane.page], past(lane.name), lane.page_size)
    lane.at = 1
  end
  local member = lane.page[lane.at]
  if not member or sub(member, 1, #lane.name) ~= lane.name then return false end
  lane.rank, lane.due, lane.first = parse('>I4I6I8', member, #lane.name + 1)
  return true
end

-- A cursor for each known task that has ready jobs. Other tasks are stepped over whole.
local function open_lanes()
  local lanes, task_numbers, low = {}, nil, '[' .. queue
  while true do
    local page = between(READY, low, past(queue), '4')
    if #page == 0 then return lanes end
    if not task_numbers then
      task_numbers = {}
      for at = 4, outcomes_at - 1 do task_numbers[ARGV[at]] = at - 4 end
    end
    local name = sub(page[1], 1, -19)
    local task = task_numbers[sub(name, #queue + 2)]
    if task then
      lanes[#lanes + 1] = { name = name, task = task, page = page, page_size = 4, at = 0 }
      advance(lanes[#lanes])
    end
    low = past(name)
  end
end

local function goes_before(one, other)
  if one.rank ~= other.rank then return one.rank < other.rank end
  if one.due ~= other.due then return one.due < other.due end
  return one.first < other.first
end

-- Claims as much of the run as the limits allow. Returns whether that is all of it.
local function take(run, task, claimed)
  local args, count = view_of(run, ARGS), min(run.count, limit)
  local start = offset_in(args, run.first)
  while count > 1 and offset_in(args, run.first + count - 1) - start >= byte_limit do
    count = count - 1
  end
  limit, byte_limit = limit - count, byte_limit - (offset_in(args, run.first + count) - start)
  local is_whole = count == run.count
  isolate(run, run.first, count)
  free_key(run)
  run.state, run.started, run.service, run.token = IS_RUNNING, now, service, token
  claimed[#claimed + 1] = pack('>I4I8I2BBBI4I4I6', task, run.first, count, run.line == '' and 0 or 1,
    schedule_of(run) and 1 or 0, run.is_alone, run.failures, run.losses,
    max(0, now - run.due)) .. sub(run.kind.text, #run.kind.ranked + 1)
  claimed[#claimed + 1] = slice(args, run.first, count)
  return is_whole
end

local is_paused = call('HEXISTS', META, 'paused:' .. sub(queue, 2))
local claimed, lanes = {}, {}
if is_paused == 0 and lease_end and tonumber(lease_end) > now then lanes = open_lanes() end
while #lanes > 0 and limit > 0 and byte_limit > 0 do
  local best = 1
  for at = 2, #lanes do
    if goes_before(lanes[at], lanes[best]) then best = at end
  end
  local lane = lanes[best]
  if take(load(lane.first), lane.task, claimed) and not advance(lane) then
    table.remove(lanes, best)
    new_work[lane.name] = nil
  end
end

return commit {
  is_paused, #lanes, next_due and max(0, next_due - now) or -1, refused,
  under(CANCELLING, service .. queue, '-1'), claimed,
}
