-- ARGV: the hash of the rules that the caller applied, and batches. Returns the answer to each; or
-- the rules, if they have changed.

if meta[5] ~= ARGV[1] then return commit(call('HGET', META, 'rules')) end

local replies, at = {}, 2
while at <= #ARGV do
  replies[#replies + 1] = enqueue(at)
  at = select(2, bounds_of_batch(at)) + 1
end
return commit(replies)
