#!lua
-- Note that a worker lives, and forget those whose heartbeat is older than their leases.
-- Keys: the crawl.
-- Arguments: none for a command; else worker, seconds to live, seeding (0 or 1), report.
-- Result: {workers, workers that are seeding, revision}.
--include prelude

local worker = ARGV[1]
if worker then
  call('ZADD', keys.workers, now + ARGV[2], worker)
  call(ARGV[3] == '1' and 'SADD' or 'SREM', keys.seeders, worker)
  call('HSET', keys.reports, worker, ARGV[4])
end
for _, gone in ipairs(call('ZRANGEBYSCORE', keys.workers, '-inf', now)) do
  call('ZREM', keys.workers, gone)
  call('SREM', keys.seeders, gone)
  call('HDEL', keys.reports, gone)
end
return {call('ZCARD', keys.workers), call('SCARD', keys.seeders), call('HGET', keys.format, 'revision')}
