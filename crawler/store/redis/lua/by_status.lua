#!lua flags=no-writes
-- Read a part of a site's URLs that have one of two statuses.
-- Keys: a partition.
-- Arguments: host, cursor, the two statuses.
-- Result: {records, the next cursor or 0}.
--include prelude queue sites urls

local site, records = sites.find(ARGV[1]), {}
local one, other = tonumber(ARGV[3]), tonumber(ARGV[4])
if not site or site.counts[one] + site.counts[other] == 0 then return {records, '0'} end
local cursor, found = unpack(call('HSCAN', site.prefix .. 'urls', ARGV[2], 'COUNT', 1000))
for at = 1, #found, 2 do
  -- The hash also holds the queue's chunks.
  local url = not string.match(found[at], '^q%d+$') and urls.decode(found[at + 1])
  if url and (url.status == one or url.status == other) then urls.report(records, site, found[at], url) end
end
return {records, cursor}
