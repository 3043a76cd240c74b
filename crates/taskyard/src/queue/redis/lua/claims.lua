-- ARGV: a service and a queue. Returns the members of RUNNING for its runs there.

local claims = {}
for _, member in ipairs(under(RUNNING, ARGV[1], '-1')) do
  if load_member(member).kind.queue == ARGV[2] then claims[#claims + 1] = member end
end
return claims
