-- ARGV: a span, the last member that the caller has, and a limit. Returns the members after it.

local since = max(0, now - ARGV[1])
local low = ARGV[2] == '' and pack('>I6', since - since % 60000) or ARGV[2]
return between(HISTORY, '(' .. low, '+', ARGV[3])
