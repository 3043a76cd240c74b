-- Reads jobs in full. ARGV: their ids. Returns how many ids it got through; and for each job that
-- exists its id, how many jobs that is (one), its run's record, its arguments, result and attempts.

local ENOUGH_BYTES = 2 ^ 22

rouse_everywhere()
local jobs, run, bytes = {}, nil, 0
for at = 1, #ARGV[1], 8 do
  if bytes >= ENOUGH_BYTES then return commit { (at - 1) / 8, jobs } end
  local id = parse('>I8', ARGV[1], at)
  if not (run and id >= run.first and id < run.first + run.count) then run = find(id) end
  if run then
    local results, attempts = view_of(run, RESULTS), {}
    for number = 1, run.attempts do
      attempts[number] = call('HGET', ATTEMPTS, run.id .. pack('>I4', number))
      bytes = bytes + #attempts[number]
    end
    local args, result = slice(view_of(run, ARGS), id, 1), results and slice(results, id, 1) or ''
    jobs[#jobs + 1] = { id, 1, encode(run), args, result, attempts }
    bytes = bytes + #args + #result
  end
end
return commit { #ARGV[1] / 8, jobs }
