#!lua flags=allow-oom
-- Record the format of a new crawl. Allowed at maxmemory, so that a full crawl can be inspected and cleared.
-- Keys: the crawl.
-- Arguments: the format's version, and the number of partitions.
-- Result: the same two, as first recorded.
--include prelude

if call('HSETNX', keys.format, 'version', ARGV[1]) == 1 then call('HSET', keys.format, 'partitions', ARGV[2]) end
return call('HMGET', keys.format, 'version', 'partitions')
