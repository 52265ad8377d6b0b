#!lua flags=no-writes
-- Read a part of a site's queue.
-- Keys: a partition.
-- Arguments: host, first chunk.
-- Result: {records without their parents, the next chunk or nil}.
--include prelude queue sites urls

local CHUNKS_PER_CALL = 8
local site, first, records = sites.find(ARGV[1]), tonumber(ARGV[2]), {}
if not site then return {records, false} end
local last = math.min(site.chunk, first + CHUNKS_PER_CALL - 1)
for chunk = first, last do
  local found = call('ZRANGE', queue.key(site, chunk), 0, -1, 'WITHSCORES')
  for i = 1, #found, 2 do
    local url = urls.load(site, found[i])
    url.parent = false
    urls.report(records, site, found[i], url, tonumber(found[i + 1]))
  end
end
return {records, last < site.chunk and last + 1}
