-- ARGV: a queue, and whether it is to be paused.

local queue = ARGV[1]
local field = 'paused:' .. sub(queue, 2)
number_of(queue)
if ARGV[2] == '1' then call('HSET', META, field, '1') else call('HDEL', META, field) end
other_news[(ARGV[2] == '1' and 'o' or 'w') .. queue], other_news.p = true, true
return commit(true)
