#!lua flags=no-writes
-- Read one URL.
-- Keys: a partition.
-- Arguments: host, key.
-- Result: its record, or an empty list.
--include prelude queue sites urls

local site, key, result = sites.find(ARGV[1]), ARGV[2], {}
local url = site and urls.load(site, key)
if not url then return result end
local score, due_in
if url.status == QUEUED then
  score = queue.score(site, url.place, key)
elseif url.place == true then
  due_in = (tonumber(call('ZSCORE', site.prefix .. 'later', key)) or now) - now
end
urls.report(result, site, key, url, score, due_in)
return result
