-- Returns the time, and for each service its id, the end of its lease, its record and its jobs.

local services, leases = {}, call('ZRANGEBYSCORE', LEASES, '(0', '+inf', 'WITHSCORES')
for at = 1, #leases, 2 do
  local service, jobs = leases[at], 0
  for _, member in ipairs(under(RUNNING, service, '-1')) do jobs = jobs + parse('>I2', member, 17) end
  services[#services + 1] = { service, tonumber(leases[at + 1]), call('HGET', SERVICES, service), jobs }
end
return { now, services }
