#!lua flags=no-writes
-- Read a part of a site's queue.
-- Keys: a partition.
-- Arguments: host, first chunk.
-- Result: {records without their parents, the next chunk or nil}.
--include prelude queue sites urls

local CHUNKS_PER_CALL = 16
local site, first, records = sites.find(ARGV[1]), tonumber(ARGV[2]), {}
if not site then return {records, false} end
local last = math.min(site.chunk, first + CHUNKS_PER_CALL - 1)
for chunk = first, last do
  local entries = queue.read(site, chunk)
  for at = 1, #entries, ENTRY_BYTES do
    local score, key = struct.unpack('>dc8', entries, at)
    local url = urls.load(site, key)
    url.parent = false
    urls.report(records, site, key, url, score)
  end
end
return {records, last < site.chunk and last + 1}
