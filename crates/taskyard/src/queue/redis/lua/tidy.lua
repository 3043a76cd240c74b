-- Prunes jobs and history. ARGV: the jobs and the age to keep, the most jobs to delete, and how long
-- history is kept. Returns whether there may be more to delete, and whether any job was deleted.

local old_history = between(HISTORY, '(', '(' .. pack('>I6', max(0, now - ARGV[4] - 60000)), 1024)
call_with_all('ZREM', HISTORY, old_history)
local has_more = prune(tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3]))
return commit { (has_more or #old_history == 1024) and 1 or 0, #touched > 0 and 1 or 0 }
