-- Runs, and how they are read and written.
--
-- A run is up to 256 jobs with consecutive ids that are alike in all but their arguments and
-- results. It costs what one job would, and is split when its jobs part ways. A job with a tag, a
-- unique key or a failed attempt is a run of one.
--
-- To change a run, `touch` it and set its fields. `flush` then moves it between the ordered sets and
-- the counts, for all changed runs in a few commands.

local BLOCKED, DELAYED, RETRYING, IS_READY, IS_RUNNING, SUCCEEDED, IS_DEAD, CANCELLED =
  0, 1, 2, 3, 4, 5, 6, 7
local RECORD = '>I2BBBI6I6I6I6I4I4I4I8I8c8c8I2c0I4c0I4c0'
local NOBODY = '\0\0\0\0\0\0\0\0'

local last_id, serial = tonumber(meta[3]), tonumber(meta[4])
local kinds, loaded, touched = {}, {}, {}
-- What `flush` has to do: members or fields to remove and to add by key, and changes to counts.
local removals, members, fields, counts = {}, {}, {}, {}

-- A kind is a queue, a task, a rank and options. The first two make its lane.
local function kind_of(text)
  local kind = kinds[text]
  if not kind then
    local queue_end = 1 + string.byte(text)
    local lane_end = queue_end + 1 + string.byte(text, queue_end + 1)
    kind = {
      text = text, queue = sub(text, 1, queue_end), lane = sub(text, 1, lane_end),
      ranked = sub(text, 1, lane_end + 4),
    }
    kinds[text] = kind
  end
  return kind
end

local function decode(record, first)
  local count, state, is_alone, is_cancelling, enqueued, due, started, ended, failures, losses,
    attempts, turn, order, service, token, kind, line, key = parse(RECORD, record)
  return {
    first = first, id = pack('>I8', first), count = count, state = state, is_alone = is_alone,
    is_cancelling = is_cancelling, enqueued = enqueued, due = due, started = started, ended = ended,
    failures = failures, losses = losses, attempts = attempts, turn = turn, order = order,
    service = service, token = token, kind = kind_of(kind), line = line, key = key,
  }
end

local function encode(run)
  local kind = run.kind.text
  return pack(RECORD, run.count, run.state, run.is_alone, run.is_cancelling, run.enqueued, run.due,
    run.started, run.ended, run.failures, run.losses, run.attempts, run.turn, run.order,
    run.service, run.token, #kind, kind, #run.line, run.line, #run.key, run.key)
end

-- A pack holds an item for each of `count` jobs: `count` + 1 offsets, then the items end to end.
-- A view is a pack with the id of its first job. Slices keep their offsets, so no item is visited.
local function offset_in(view, id)
  return (parse('>I4', view.pack, 4 * (id - view.first) + 1))
end

local function slice(view, first, count)
  if count == view.count then return view.pack end
  local table_at = 4 * (first - view.first)
  local shift = 4 * (view.count + 1) - offset_in(view, view.first)
  return sub(view.pack, table_at + 1, table_at + 4 * (count + 1))
    .. sub(view.pack, shift + offset_in(view, first) + 1, shift + offset_in(view, first + count))
end

-- The run's view of ARGS or RESULTS. It has no results if they are all null and took no time.
local function view_of(run, key)
  if run[key] == nil then
    local text = (key == ARGS or run.state == SUCCEEDED) and call('HGET', key, run.id)
    run[key] = text and { pack = text, first = run.first, count = run.count }
  end
  return run[key]
end

local function load(first)
  local run = loaded[first]
  if not run then
    local record = call('HGET', RUNS, pack('>I8', first))
    run = record and decode(record, first)
    loaded[first] = run
  end
  return run
end

-- The run that a member of an ordered set stands for. Its id comes last.
local function load_member(member) return load((parse('>I8', member, #member - 7))) end

-- The run that has this job, if there is one.
local function find(id)
  local run = load(id)
  if not run then
    local member = call('ZREVRANGEBYLEX', INDEX, '[' .. pack('>I8', id), '(', 'LIMIT', '0', '1')[1]
    run = member and load_member(member)
  end
  return run and run.state and id < run.first + run.count and run
end

-- The ordered set that lists the run in its state, and its member there.
local function place_of(run)
  local state = run.state
  if state == IS_READY then
    return READY, run.kind.ranked .. pack('>I6', run.due) .. run.id
  elseif state == IS_RUNNING then
    return RUNNING, run.service .. run.token .. pack('>I2', run.count) .. run.id
  elseif state == SUCCEEDED or state == CANCELLED then
    return FINISHED, pack('>I8', run.order) .. run.id
  elseif state == DELAYED or state == RETRYING then
    return TIMERS, run.kind.queue .. pack('>I6', run.due) .. run.id
  elseif state == IS_DEAD then
    return DEAD, run.id
  end
end

local function defer(lists, key, value, second)
  local list = lists[key]
  if not list then
    list = {}
    lists[key] = list
  end
  list[#list + 1] = value
  list[#list + 1] = second
end

local function count_in(run, sign)
  local by_state = counts[run.kind]
  if not by_state then
    by_state = {}
    counts[run.kind] = by_state
  end
  by_state[run.state] = (by_state[run.state] or 0) + sign * run.count
end

local function touch(run)
  if run.is_touched then return end
  run.is_touched = true
  touched[#touched + 1] = run
  count_in(run, -1)
  local key, member = place_of(run)
  if key then defer(removals, key, member) end
end

-- Takes in a run that is not stored yet, with its views.
local function adopt(run)
  run.is_touched, run.has_new_args = true, true
  touched[#touched + 1] = run
  loaded[run.first] = run
end

-- Cuts the run after `count` jobs, and returns the rest.
local function split(run, count)
  touch(run)
  view_of(run, ARGS)
  run.has_new_results = view_of(run, RESULTS) and true
  local rest = {}
  for name, value in pairs(run) do rest[name] = value end
  rest.first, rest.count = run.first + count, run.count - count
  rest.id = pack('>I8', rest.first)
  run.count, run.has_new_args = count, true
  adopt(rest)
  call('ZADD', INDEX, '0', rest.id)
  return rest
end

-- The part of the run that starts at `first` and has at most `count` jobs, touched.
local function isolate(run, first, count)
  if first > run.first then run = split(run, first - run.first) end
  if count < run.count then split(run, count) end
  touch(run)
  return run
end

local function remove(run)
  touch(run)
  if run.state == SUCCEEDED then defer(removals, RESULTS, run.id) end
  for number = 1, run.attempts do defer(removals, ATTEMPTS, run.id .. pack('>I4', number)) end
  defer(removals, RUNS, run.id)
  defer(removals, ARGS, run.id)
  defer(removals, INDEX, run.id)
  run.state = nil
end

local function add_to_count(field, change)
  if change ~= 0 and call('HINCRBY', COUNTS, field, decimal(change)) == 0 then
    call('HDEL', COUNTS, field)
  end
end

local function flush_counts()
  for kind, by_state in pairs(counts) do
    local waiting, finished = 0, 0
    for state, change in pairs(by_state) do
      add_to_count(string.char(state) .. kind.lane, change)
      if state <= IS_READY then waiting = waiting + change end
      if state == SUCCEEDED or state == CANCELLED then finished = finished + change end
    end
    add_to_count('waiting' .. kind.queue, waiting)
    add_to_count('finished', finished)
  end
end

local function flush()
  if #touched == 0 then return end
  for _, run in ipairs(touched) do
    if run.state then
      count_in(run, 1)
      local key, member = place_of(run)
      if key then defer(members, key, '0', member) end
      defer(fields, RUNS, run.id, encode(run))
      if run.has_new_args then
        defer(fields, ARGS, run.id, slice(run[ARGS], run.first, run.count))
      end
      if run.has_new_results then
        defer(fields, RESULTS, run.id, slice(run[RESULTS], run.first, run.count))
      end
    end
    run.is_touched, run.has_new_args, run.has_new_results = nil, nil, nil
  end
  for key, list in pairs(removals) do
    local is_hash = key == RUNS or key == ARGS or key == RESULTS or key == ATTEMPTS
    call_with_all(is_hash and 'HDEL' or 'ZREM', key, list)
  end
  for key, list in pairs(members) do call_with_all('ZADD', key, list) end
  for key, list in pairs(fields) do call_with_all('HSET', key, list) end
  flush_counts()
  touched, removals, members, fields, counts = {}, {}, {}, {}, {}
end
