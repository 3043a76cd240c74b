-- Moving a touched run from state to state, with all that has to follow.

-- A tag's score is its queue's number times this, plus the length of its line.
local PER_QUEUE = 2 ^ 32
local LATEST = 253402300799999
local MOST_ROUSED = 1024

-- The queue of each lane that has new ready jobs, and the set of all else there is to announce.
local new_work, other_news = {}, {}
local queue_numbers, tag_scores = {}, {}

-- Makes the queue known, if it is not.
local function number_of(queue)
  local number = queue_numbers[queue]
  if not number then
    local field = 'queue:' .. sub(queue, 2)
    number = call('HGET', META, field)
    if not number then
      number = call('HINCRBY', META, 'queues', '1')
      call('HSET', META, field, number)
      other_news.q = true
    end
    queue_numbers[queue] = number
  end
  return number
end

local function draw_order(run)
  serial = serial + 1
  run.order = serial
end

local function lengthen_line(run, change)
  local score = tag_scores[run.line] or call('ZSCORE', TAGS, run.line)
    or number_of(run.kind.queue) * PER_QUEUE
  tag_scores[run.line] = score + change
  return (score + change) % PER_QUEUE
end

-- For a run that no other is ahead of.
local function wait(run)
  if run.due <= now then
    run.state = IS_READY
    new_work[run.kind.lane] = run.kind.queue
  else
    run.state = run.failures == 0 and DELAYED or RETRYING
    other_news['w' .. run.kind.queue] = true
  end
end

-- For a run that is new, or starts afresh.
local function admit(run)
  if run.line == '' then return wait(run) end
  draw_order(run)
  defer(members, LINES, '0', run.line .. pack('>I8', run.order) .. run.id)
  if lengthen_line(run, 1) == 1 then return wait(run) end
  run.state = BLOCKED
end

local function free_key(run)
  if run.key ~= '' and call('HGET', UNIQUES, run.key) == run.id then
    call('HDEL', UNIQUES, run.key)
  end
end

local function retake_key(run)
  if run.key ~= '' and run.failures == 0 then call('HSETNX', UNIQUES, run.key, run.id) end
end

-- Replaces the `old` record, if any. With no new one, it removes the schedule.
local function put_schedule(name, old, record)
  if old then call('ZREM', REVISIONS, sub(old, 1, 8) .. name) end
  if not record then return call('HDEL', SCHEDULES, name) end
  -- Services remember revisions, so none may be used again after the server has lost some writes.
  local revision = max((call('HGET', META, 'revision') or 0) + 1, time[1] * 1000000 + time[2])
  call('HSET', META, 'revision', decimal(revision))
  call('HSET', SCHEDULES, name, pack('>I8', revision) .. record)
  call('ZADD', REVISIONS, '0', pack('>I8', revision) .. name)
  other_news.s = true
end

-- The name of the schedule that the job is a run of, if any.
local function schedule_of(run)
  local from = #run.kind.lane + 1
  return run.key ~= '' and sub(run.key, from, from + #RUN_KEY_PREFIX - 1) == RUN_KEY_PREFIX
    and sub(run.key, from + #RUN_KEY_PREFIX)
end

local function tell_schedule(run, state)
  local name = schedule_of(run)
  local old = name and name ~= '' and call('HGET', SCHEDULES, name)
  if not old then return end
  local _, current, _, document_at = parse('>c8c8c21', old)
  put_schedule(name, old, (current == run.id and NOBODY or current) .. run.id
    .. pack('>BI6I6', state, run.started, now) .. sub(old, document_at))
end

-- Gives up an unfinished run's unique key and its place in its tag, as it ends in `state`.
local function let_go(run, state)
  tell_schedule(run, state)
  free_key(run)
  if run.line == '' then return end
  call('ZREM', LINES, run.line .. pack('>I8', run.order) .. run.id)
  if lengthen_line(run, -1) > 0 and run.state ~= BLOCKED then
    local successor = load_member(under(LINES, run.line, '1')[1])
    touch(successor)
    wait(successor)
  end
end

local function finish(run, state)
  let_go(run, state)
  draw_order(run)
  run.state, run.ended = state, now
end

-- Whether the running job was to be cancelled.
local function take_cancellation(run)
  if run.is_cancelling == 0 then return false end
  run.is_cancelling = 0
  call('ZREM', CANCELLING, run.service .. run.kind.queue .. run.id)
  return true
end

-- For a run that has stopped running through no fault of its own.
local function hand_back(run)
  if take_cancellation(run) then return finish(run, CANCELLED) end
  retake_key(run)
  wait(run)
end

-- Hands back what runs under a service, or a service and token. Returns how many jobs that is.
local function release(claim, losses)
  local jobs = 0
  for _, member in ipairs(under(RUNNING, claim, '-1')) do
    local run = load_member(member)
    touch(run)
    run.losses = run.losses + losses
    if losses == 0 then run.service, run.token = NOBODY, NOBODY end
    hand_back(run)
    jobs, other_news.p = jobs + run.count, true
  end
  return jobs
end

-- The clock was rounded down, hence the extra millisecond.
local function due_after(time, delay)
  return delay == 0 and time or min(time + 1 + delay, LATEST)
end

-- A spec has all that new jobs share: when they start, their kind, their line and their key.
local function parse_spec(spec) return parse('>BI6I2c0I4c0I4c0', spec) end

local function create(spec, time, count, args)
  local is_at, start, kind, line, key = parse_spec(spec)
  local first = last_id + 1
  last_id = last_id + count
  local run = {
    first = first, id = pack('>I8', first), count = count, is_alone = 0, is_cancelling = 0,
    enqueued = time, due = is_at == 1 and max(start, time) or due_after(time, start),
    started = 0, ended = 0, failures = 0, losses = 0, attempts = 0, turn = 0, order = 0,
    service = NOBODY, token = NOBODY, kind = kind_of(kind), line = line, key = key,
    [ARGS] = { pack = args, first = first, count = count },
  }
  adopt(run)
  defer(members, INDEX, '0', run.id)
  admit(run)
  return run
end

-- Makes ready the queue's runs whose time has come. Returns when the next is due, if any is.
local function rouse(queue)
  local function first_due()
    local member = under(TIMERS, queue, '1')[1]
    return member and parse('>I6', member, #queue + 1)
  end
  local due = first_due()
  if not due or due > now then return due end
  local later = '(' .. queue .. pack('>I6', now + 1)
  for _, member in ipairs(between(TIMERS, '[' .. queue, later, MOST_ROUSED)) do
    local run = load_member(member)
    touch(run)
    wait(run)
  end
  flush()
  return (first_due())
end

local function rouse_everywhere()
  local member = between(TIMERS, '(', '+', '1')[1]
  while member do
    local queue = sub(member, 1, 1 + string.byte(member))
    rouse(queue)
    member = between(TIMERS, past(queue), '+', '1')[1]
  end
end

local function flush_tags()
  local scores, gone = {}, {}
  for line, score in pairs(tag_scores) do
    if score % PER_QUEUE == 0 then
      gone[#gone + 1] = line
    else
      scores[#scores + 1] = decimal(score)
      scores[#scores + 1] = line
    end
  end
  call_with_all('ZADD', TAGS, scores)
  call_with_all('ZREM', TAGS, gone)
  tag_scores = {}
end

-- Every script that has this file returns through here.
local function commit(reply)
  flush()
  flush_tags()
  if last_id ~= tonumber(meta[3]) or serial ~= tonumber(meta[4]) then
    call('HSET', META, 'filed', decimal(last_id), 'serial', decimal(serial))
  end
  for _, queue in pairs(new_work) do other_news['w' .. queue] = true end
  for news in pairs(other_news) do announce(news) end
  return reply
end

-- Files what append.lua has left. An entry is a time, a spec and arguments. Neighbours that agree
-- in the first two, and have no tag, become one run.
local inbox = call('LRANGE', INBOX, '1', '-1')
if #inbox > 0 then
  local at = 1
  while at <= #inbox do
    local time, spec, args_at = parse('>I6I4c0', inbox[at])
    local head, has_tag = sub(inbox[at], 1, args_at - 1), select(4, parse_spec(spec)) ~= ''
    local offsets, items, bytes = { '\0\0\0\0' }, {}, 0
    repeat
      items[#items + 1] = sub(inbox[at], args_at)
      bytes, at = bytes + #items[#items], at + 1
      offsets[#offsets + 1] = pack('>I4', bytes)
    until has_tag or bytes >= 8192 or at > #inbox or sub(inbox[at], 1, args_at - 1) ~= head
    create(spec, time, #items, table.concat(offsets) .. table.concat(items))
  end
  call('LTRIM', INBOX, '0', '0')
  flush()
  flush_tags()
  -- They were announced as they came.
  new_work, other_news = {}, {}
end
