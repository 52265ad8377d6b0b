#!lua flags=allow-oom
-- Forget everything in a slot but the format and the lock. The sites' own keys are orphaned, for the caller to sweep.
-- Keys: any slot of the crawl.
-- Arguments: a new revision, for the crawl's own slot.
-- Result: a site id below which all are orphans.
--include prelude

for _, list in ipairs(call('SMEMBERS', keys.lists)) do call('UNLINK', list) end
for name, key in pairs(keys) do
  if name ~= 'format' and name ~= 'lock' then call('UNLINK', key) end
end
if ARGV[1] then call('HSET', keys.format, 'revision', ARGV[1]) end
return now_micros
