#!lua
-- Count links between domains, then pages.
-- Keys: the domains' partition.
-- Arguments, in JSON: a list of [from, to], and a list of [domain, pages to add].
-- Result: {domain, pages, linking domains} for each entry of the second list.
--include prelude

local function linking(domain) return tonumber(call('HGET', keys.domain_sources, domain)) or 0 end

for _, pair in ipairs(cjson.decode(ARGV[1])) do
  local source, target = pair[1], pair[2]
  if linking(target) < MAX_LINKING_DOMAINS and call('SADD', keys.domain_links, target .. ' ' .. source) == 1 then
    call('HINCRBY', keys.domain_sources, target, 1)
  end
end
local result = {}
for i, pair in ipairs(cjson.decode(ARGV[2])) do
  result[i] = {pair[1], call('HINCRBY', keys.domain_pages, pair[1], pair[2]), linking(pair[1])}
end
return result
