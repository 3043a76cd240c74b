-- ARGV: the hash of the rules that the caller applied; then for each write a name, the expected
-- revision or nothing, a record without its revision, and a batch of at most one run. A record of
-- '' removes the schedule, and one of '?' only has the revision checked.
--
-- Returns for each 0 if it is outdated, or else the batch's answer; or the rules, if they have changed.

if meta[5] ~= ARGV[1] then return commit(call('HGET', META, 'rules')) end

local function write(name, expected, record, batch_at)
  local old = call('HGET', SCHEDULES, name)
  if (old and sub(old, 1, 8) or '') ~= expected then return 0 end
  local answer = enqueue(batch_at)
  if record == '?' or type(answer) == 'table' then return answer end
  put_schedule(name, old, record ~= '' and answer .. sub(record, #answer + 1))
  return answer
end

local replies, at = {}, 2
while at <= #ARGV do
  replies[#replies + 1] = write(ARGV[at], ARGV[at + 1], ARGV[at + 2], at + 3)
  at = select(2, bounds_of_batch(at + 3)) + 1
end
return commit(replies)
