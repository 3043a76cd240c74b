-- ARGV: a schedule's name; or a revision and a limit, for the schedules after it. Returns the time,
-- and the name and the record of each.

local names, schedules = { ARGV[1] }, {}
if ARGV[2] then
  names = between(REVISIONS, past(ARGV[1]), '+', ARGV[2])
  for at, member in ipairs(names) do names[at] = sub(member, 9) end
end
for _, name in ipairs(names) do
  local record = call('HGET', SCHEDULES, name)
  if record and name ~= '' then schedules[#schedules + 1] = { name, record } end
end
return { now, schedules }
