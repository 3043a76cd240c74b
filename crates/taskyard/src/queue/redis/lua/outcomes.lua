-- Recording outcomes. Each is about a span of consecutive ids, and is a head and a body.

local SUCCESS, RELEASE, ALONE = 0, 1, 2
local succeeded, failed, dead = 0, 0, 0

-- A run that is ready and has a token was lost.
local function accepts(run, verdict, token)
  local is_lost = run.state == IS_READY and run.service ~= NOBODY
  return run.token == token and (run.state == IS_RUNNING or (is_lost and verdict ~= ALONE))
end

local function fail(run, body)
  local is_retried, pause, is_loss, took, attempt_at = parse('>BI6BI6', body)
  run.attempts, run.failures = run.attempts + 1, run.failures + 1
  call('HSET', ATTEMPTS, run.id .. pack('>I4', run.attempts),
    pack('>I6I6', now, took) .. sub(body, attempt_at))
  failed = failed + 1
  if is_loss == 0 then run.losses = 0 end
  if take_cancellation(run) then
    finish(run, CANCELLED)
  elseif is_retried == 0 then
    finish(run, IS_DEAD)
    dead = dead + 1
  else
    run.due = due_after(now, pause)
    free_key(run)
    wait(run)
  end
  -- Only now, since a schedule is told when its run was claimed.
  run.started = max(1, now - took)
end

local function apply(run, verdict, body, results, keeps_finished)
  run.is_alone = verdict == ALONE and 1 or 0
  if verdict == ALONE then return end
  if verdict == SUCCESS then
    take_cancellation(run)
    finish(run, SUCCEEDED)
    succeeded = succeeded + run.count
    run[RESULTS], run.has_new_results = results, results and true
    if not keeps_finished then remove(run) end
  elseif verdict == RELEASE then
    hand_back(run)
  else
    fail(run, body)
  end
  run.service, run.token = NOBODY, NOBODY
end

local function add_to_history(queue)
  local minute = pack('>I6', now - now % 60000) .. queue
  local old = under(HISTORY, minute, '1')[1]
  if old then
    local old_succeeded, old_failed, old_dead = parse('>I6I6I6', old, #minute + 1)
    succeeded, failed, dead = succeeded + old_succeeded, failed + old_failed, dead + old_dead
    call('ZREM', HISTORY, old)
  end
  call('ZADD', HISTORY, '0', minute .. pack('>I6I6I6', succeeded, failed, dead))
end

-- Records the outcomes from ARGV[from] on. Returns the ids of those that did not count.
local function record(queue, from, keeps_finished)
  local refused = {}
  for at = from, #ARGV, 2 do
    local verdict, id, count, token = parse('>BI8I2c8', ARGV[at])
    local body, beyond = ARGV[at + 1], id + count
    local results = verdict == SUCCESS and body ~= '' and { pack = body, first = id, count = count }
    while id < beyond do
      local run = find(id)
      if run and accepts(run, verdict, token) then
        run = isolate(run, id, beyond - id)
        apply(run, verdict, body, results, keeps_finished)
        id = id + run.count
      else
        refused[#refused + 1] = pack('>I8', id)
        id = id + 1
      end
    end
  end
  if succeeded + failed > 0 then add_to_history(queue) end
  other_news.p = true
  return table.concat(refused)
end
