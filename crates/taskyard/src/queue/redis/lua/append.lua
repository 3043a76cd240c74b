-- Leaves one job in the inbox, and returns its id; or nothing, if enqueue.lua has to take it.
-- ARGV: the hash of the rules that the caller applied, the queue's field, the entry, the news.
--
-- A lone producer waits for each of these calls, so this shares no code with the other scripts.

local call = redis.call
local known = call('HMGET', META, 'format', 'rules_hash', 'filed', 'clock_offset', ARGV[2])
if known[1] ~= FORMAT or known[2] ~= ARGV[1] or not known[5] then return false end

local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000) + known[4]
local place = call('RPUSH', INBOX, struct.pack('>I6', now) .. ARGV[3]) - 1
if place > 256 then
  call('RPOP', INBOX)
  return false
end
call('XADD', NEWS, 'MAXLEN', '~', NEWS_KEPT, '*', ARGV[4], '')
return known[3] + place
