-- Makes the store if there is none. ARGV: whether it may, the last id used, and the rules.
--
-- Every key gets an empty member, so that it never goes. While a slot moves, a cluster then refuses
-- a script before it starts, instead of failing it halfway on a key that it cannot find.

local call = redis.call
if call('EXISTS', unpack(KEYS)) > 0 then
  local format = redis.pcall('HGET', META, 'format')
  return type(format) == 'string' and format or 'foreign'
end
if ARGV[1] == '0' then return 'missing' end

for _, key in ipairs { COUNTS, RUNS, ARGS, RESULTS, ATTEMPTS, UNIQUES, SERVICES, SCHEDULES } do
  call('HSET', key, '', '')
end
for _, key in ipairs {
  INDEX, READY, TIMERS, RUNNING, FINISHED, DEAD, LINES, TAGS, CANCELLING, FENCES, LEASES, HISTORY,
  REVISIONS,
} do
  call('ZADD', key, '0', '')
end
call('RPUSH', INBOX, '')
call('XADD', NEWS, '*', '*', '')
call('HSET', META, 'format', FORMAT, 'filed', ARGV[2], 'serial', '0', 'clock_offset', '0',
  'rules', ARGV[3], 'rules_hash', redis.sha1hex(ARGV[3]))
return FORMAT
