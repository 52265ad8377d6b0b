#!lua flags=no-writes
-- Describe the largest sites, or one site with its state.
-- Keys: a partition.
-- Arguments: how many sites; or 1 and a host.
-- Result: for each, {host, counts by status, worker, wait, delay, resting, state}.
--include prelude queue sites

local result = {}
for _, host in ipairs(ARGV[2] and {ARGV[2]} or call('ZREVRANGE', keys.sizes, 0, ARGV[1] - 1)) do
  local site = sites.find(host)
  result[#result + 1] = site and {
    host,
    {site.counts[QUEUED], unpack(site.counts)},
    site.wake_at > now and site.worker,
    tostring(math.max(0, site.ready_at - now)),
    string.format('%.17g', site.delay),
    site.rest_until ~= false,
    ARGV[2] ~= nil and call('HGET', keys.states, host),
  } or nil
end
return result
