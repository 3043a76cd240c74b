-- One step of a listing, which looks at a bounded number of runs and bytes.
--
-- ARGV: the request; then the queue, the task, the tag and the text to look for, each empty for any.
-- Returns the last id dealt with (-1 at the end), and parts of runs as get.lua does, but in brief.

local MOST_RUNS, MOST_BYTES = 512, 2 ^ 21

local passed, is_rising, limit, lowest_state, highest_state, brief = parse('>I8BI4BBI4', ARGV[1])
local queue, task, tag, text = ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local bytes = 0

local function passes(kind, line)
  return (queue == '' or kind.queue == queue)
    and (task == '' or sub(kind.lane, #kind.queue + 1) == task)
    and (tag == '' or sub(line, #kind.queue + 1) == tag)
end

local function attempt_of(run, number)
  local attempt = call('HGET', ATTEMPTS, run.id .. pack('>I4', number))
  bytes = bytes + #attempt
  return parse('>c13I4c0', attempt)
end

local function has_text(run, id)
  -- The item comes after two offsets.
  if string.find(slice(run[ARGS], id, 1), text, 9, true) then return true end
  for number = 1, run.attempts do
    if string.find(select(2, attempt_of(run, number)), text, 1, true) then return true end
  end
end

-- A long item is alone in its pack, whose end can then be left off.
local function briefly(view, first, count)
  if not view then return '' end
  bytes = bytes + #view.pack / view.count * count
  local part = slice(view, first, count)
  return count == 1 and sub(part, 1, 8 + brief) or part
end

local found = {}
local function add(run, first, count)
  local attempts = {}
  if run.attempts > 0 then
    local head, cause = attempt_of(run, run.attempts)
    cause = sub(cause, 1, brief)
    attempts[1] = head .. pack('>I4c0', #cause, cause)
  end
  found[#found + 1] = {
    first, count, encode(run), briefly(run[ARGS], first, count),
    briefly(view_of(run, RESULTS), first, count), attempts,
  }
  limit = limit - count
end

-- Adds the run's jobs that pass and are past the cursor. Returns the last id that it dealt with.
local function visit(run)
  local from, to, step = max(run.first, passed + 1), run.first + run.count - 1, 1
  if is_rising == 0 then from, to, step = min(to, passed - 1), run.first, -1 end
  local count = (to - from) * step + 1
  if count <= 0 then return passed end
  if not passes(run.kind, run.line) then return to end
  local args = view_of(run, ARGS).pack
  if text == '' then
    count = min(count, limit)
    to = from + (count - 1) * step
    add(run, min(from, to), count)
  else
    bytes = bytes + #args
    if run.attempts == 0 and not string.find(args, text, 1, true) then return to end
    for id = from, to, step do
      if has_text(run, id) then add(run, id, 1) end
      if limit == 0 then return id end
    end
  end
  return to
end

rouse_everywhere()
-- Dead jobs are few and much looked for, so they have an index of their own.
local index, ids = lowest_state == IS_DEAD and DEAD or INDEX, nil
if is_rising == 1 then
  local under_way = find(passed + 1)
  ids = between(index, '[' .. (under_way and under_way.id or pack('>I8', passed + 1)), '+', MOST_RUNS)
else
  ids = call('ZREVRANGEBYLEX', index, '(' .. pack('>I8', passed), '(', 'LIMIT', '0', MOST_RUNS)
end
for at, record in ipairs(#ids > 0 and call('HMGET', RUNS, unpack(ids)) or {}) do
  if limit == 0 or bytes >= MOST_BYTES then return commit { passed, found } end
  local count, state = parse('>I2B', record)
  local first = parse('>I8', ids[at])
  if state >= lowest_state and state <= highest_state then
    passed = visit(decode(record, first))
    if passed ~= (is_rising == 1 and first + count - 1 or first) then return commit { passed, found } end
  else
    passed = is_rising == 1 and first + count - 1 or first
  end
end
return commit { #ids == MOST_RUNS and passed or -1, found }
