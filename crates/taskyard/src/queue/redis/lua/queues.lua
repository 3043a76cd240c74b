-- Returns the time, the store's own fields, the counts, and each lane with ready jobs followed by
-- the earliest time at which one was due.

local MOST_RANKS = 100

rouse_everywhere()
local earliest = {}
-- It looks at the first job of each priority, from the lowest up, since those wait longest.
local last = call('ZREVRANGEBYLEX', READY, '+', '(', 'LIMIT', '0', '1')[1]
while last do
  local lane, due = sub(last, 1, -19), now
  for _ = 1, MOST_RANKS do
    local ranked = sub(last, 1, -15)
    due = min(due, (parse('>I6', under(READY, ranked, '1')[1], #ranked + 1)))
    last = call('ZREVRANGEBYLEX', READY, '(' .. ranked, '[' .. lane, 'LIMIT', '0', '1')[1]
    if not last then break end
  end
  earliest[#earliest + 1] = { lane, due }
  last = call('ZREVRANGEBYLEX', READY, '(' .. lane, '(', 'LIMIT', '0', '1')[1]
end
return commit { now, call('HGETALL', META), call('HGETALL', COUNTS), earliest }
