#!lua
-- Note that a worker lives, and forget those whose heartbeat is older than their leases.
-- Keys: the crawl.
-- Arguments: none for a command; else worker, seconds to live, seeding (0 or 1), report, the end of its last heartbeat.
-- Result: {workers, workers that are seeding, revision, the end of this heartbeat, 1 if the last one was lost}.
--include prelude

local worker, ends_at, was_lost = ARGV[1], false, 0
if worker then
  local stored, written = tonumber(call('ZSCORE', keys.workers, worker)), tonumber(ARGV[5])
  if (stored or now) < written then was_lost = 1 end
  call('ZADD', keys.workers, now + ARGV[2], worker)
  ends_at = call('ZSCORE', keys.workers, worker)
  call(ARGV[3] == '1' and 'SADD' or 'SREM', keys.seeders, worker)
  call('HSET', keys.reports, worker, ARGV[4])
end
for _, gone in ipairs(call('ZRANGEBYSCORE', keys.workers, '-inf', now)) do
  call('ZREM', keys.workers, gone)
  call('SREM', keys.seeders, gone)
  call('HDEL', keys.reports, gone)
end
local revision = call('HGET', keys.format, 'revision')
return {call('ZCARD', keys.workers), call('SCARD', keys.seeders), revision, ends_at, was_lost}
