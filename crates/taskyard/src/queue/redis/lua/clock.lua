-- Returns the time. With a span in ARGV, it also moves the clock and the ends of leases on by that.

if ARGV[1] then
  call('HINCRBY', META, 'clock_offset', ARGV[1])
  for _, service in ipairs(call('ZRANGEBYSCORE', LEASES, '(0', '+inf')) do
    call('ZINCRBY', LEASES, ARGV[1], service)
  end
  announce('*')
end
return now
