#!lua flags=no-writes
-- List the live workers.
-- Keys: the crawl.
-- Result: a {worker, report} for each.
--include prelude

local result = {}
for i, worker in ipairs(call('ZRANGEBYSCORE', keys.workers, now, '+inf')) do
  result[i] = {worker, call('HGET', keys.reports, worker)}
end
return result
