#!lua flags=allow-oom
-- Take, renew or give up the crawl's lock.
-- Keys: the crawl.
-- Arguments: the holder's token, and the milliseconds to hold it or 0 to give it up.
-- Result: 1, or 0 if another process holds it.
--include prelude

if (call('GET', keys.lock) or ARGV[1]) ~= ARGV[1] then return 0 end
if ARGV[2] == '0' then call('DEL', keys.lock) else call('SET', keys.lock, ARGV[1], 'PX', ARGV[2]) end
return 1
