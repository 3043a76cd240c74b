-- With old and new rules in ARGV, swaps them if the old are current. Returns whether it did, and the
-- rules.

local rules = call('HGET', META, 'rules')
if rules ~= ARGV[1] then return { 0, rules } end
call('HSET', META, 'rules', ARGV[2], 'rules_hash', redis.sha1hex(ARGV[2]))
return { 1, ARGV[2] }
