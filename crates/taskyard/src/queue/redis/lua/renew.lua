-- ARGV: a service, its lease and its profile. Returns 0 if it is new, 1 if it is late, or else 2.

local service = ARGV[1]
local lease_end, old = call('ZSCORE', LEASES, service), call('HGET', SERVICES, service)
local record = (old and sub(old, 1, 6) or pack('>I6', now)) .. ARGV[3]
if record ~= old then call('HSET', SERVICES, service, record) end
call('ZADD', LEASES, decimal(now + ARGV[2]), service)
return not lease_end and 0 or tonumber(lease_end) <= now and 1 or 2
