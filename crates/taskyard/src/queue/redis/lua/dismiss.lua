-- Removes the service in ARGV; or, with none, some whose leases have ended, and whose jobs are lost.
-- Returns how many jobs they had, and whether there may be more such services.

local MOST_SERVICES = 16

local services, losses = { ARGV[1] }, 0
if not ARGV[1] then
  services = call('ZRANGEBYSCORE', LEASES, '(0', decimal(now), 'LIMIT', '0', MOST_SERVICES)
  losses = 1
end
local jobs = 0
for _, service in ipairs(services) do
  call('ZREM', LEASES, service)
  call('HDEL', SERVICES, service)
  call('ZREMRANGEBYLEX', FENCES, '[' .. service, past(service))
  jobs = jobs + release(service, losses)
end
return commit { jobs, #services == MOST_SERVICES and 1 or 0 }
