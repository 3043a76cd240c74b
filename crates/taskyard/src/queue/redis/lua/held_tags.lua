-- ARGV: a queue's name, or nothing for all; and a limit. Returns that many of each queue's longest
-- lines, each with its first job and the number behind that.

local held, own_fields = {}, call('HGETALL', META)
for at = 1, #own_fields, 2 do
  local name = string.match(own_fields[at], '^queue:(.*)')
  if name and (ARGV[1] == '' or name == ARGV[1]) then
    local base = own_fields[at + 1] * PER_QUEUE
    local longest = call('ZREVRANGEBYSCORE', TAGS, decimal(base + PER_QUEUE - 1), decimal(base + 2),
      'WITHSCORES', 'LIMIT', '0', ARGV[2])
    for place = 1, #longest, 2 do
      local line = longest[place]
      held[#held + 1] = { line, sub(under(LINES, line, '1')[1], -8), longest[place + 1] - base - 1 }
    end
  end
end
return commit(held)
