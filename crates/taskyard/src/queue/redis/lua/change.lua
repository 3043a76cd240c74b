-- Does something by hand. ARGV: 'cancel', 'retry' or 'delete', and the ids. Returns to how many.

local changes = {}

function changes.cancel(run, id)
  if run.state > IS_RUNNING then return false end
  run = isolate(run, id, 1)
  if run.state == IS_RUNNING then
    run.is_cancelling = 1
    call('ZADD', CANCELLING, '0', run.service .. run.kind.queue .. run.id)
    other_news['o' .. run.kind.queue] = true
  else
    finish(run, CANCELLED)
  end
  return true
end

function changes.retry(run, id)
  if run.state == DELAYED or run.state == RETRYING then
    run = isolate(run, id, 1)
    run.due = now
    wait(run)
  elseif run.state == IS_DEAD or run.state == CANCELLED then
    run = isolate(run, id, 1)
    last_id = last_id + 1
    run.turn, run.due, run.started, run.ended = last_id, now, 0, 0
    run.failures, run.losses, run.is_alone, run.service, run.token = 0, 0, 0, NOBODY, NOBODY
    admit(run)
  else
    return false
  end
  return true
end

function changes.delete(run, id)
  if run.state == IS_RUNNING then return false end
  run = isolate(run, id, 1)
  if run.state < IS_RUNNING then let_go(run, CANCELLED) end
  remove(run)
  return true
end

local changed = 0
for at = 1, #ARGV[2], 8 do
  local id = parse('>I8', ARGV[2], at)
  local run = find(id)
  if run and changes[ARGV[1]](run, id) then changed, other_news.p = changed + 1, true end
end
return commit(changed)
