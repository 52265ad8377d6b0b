#!lua flags=no-writes
-- Read a part of a site's skipped and refused URLs.
-- Keys: a partition.
-- Arguments: host, cursor.
-- Result: {records, the next cursor or 0}.
--include prelude queue sites urls

local site, records = sites.find(ARGV[1]), {}
if not site or site.counts[SKIPPED] + site.counts[REFUSED] == 0 then return {records, '0'} end
local cursor, found = unpack(call('HSCAN', site.prefix .. 'urls', ARGV[2], 'COUNT', 1000))
for at = 1, #found, 2 do
  local url = urls.decode(found[at + 1])
  if url.status == SKIPPED or url.status == REFUSED then urls.report(records, site, found[at], url) end
end
return {records, cursor}
