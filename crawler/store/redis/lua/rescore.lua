#!lua
-- Overwrite the scores of URLs that are still queued, and rank their site anew.
-- Keys: a partition.
-- Arguments: sites by size (0 or 1), host, packed pairs of a key and a score.
--include prelude queue sites urls

local site = sites.find(ARGV[2])
if not site then return end
for at = 1, #ARGV[3], 16 do
  local key, score = struct.unpack('>c8d', ARGV[3], at)
  local url = urls.load(site, key)
  if url and url.status == QUEUED then queue.move(site, url.place, key, score) end
end
sites.schedule_all(ARGV[1] == '1')
sites.save()
