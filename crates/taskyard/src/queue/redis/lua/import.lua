-- Stores jobs from another store. ARGV: for each its id, its record, its arguments, its result, and
-- as many attempts as the record says.

local at = 1
while at <= #ARGV do
  local id = parse('>I8', ARGV[at])
  local run = decode(ARGV[at + 1], id)
  run[ARGS] = { pack = ARGV[at + 2], first = id, count = 1 }
  if run.state == SUCCEEDED then
    run[RESULTS], run.has_new_results = { pack = ARGV[at + 3], first = id, count = 1 }, true
  end
  for number = 1, run.attempts do
    defer(fields, ATTEMPTS, run.id .. pack('>I4', number), ARGV[at + 3 + number])
  end
  at = at + 4 + run.attempts

  last_id = max(last_id, id, run.turn)
  number_of(run.kind.queue)
  adopt(run)
  defer(members, INDEX, '0', run.id)
  if run.state > IS_RUNNING then
    draw_order(run)
    if run.ended == 0 or run.ended > now then run.ended = now end
  else
    admit(run)
    retake_key(run)
  end
end
return commit(true)
