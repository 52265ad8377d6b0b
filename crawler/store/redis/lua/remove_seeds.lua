#!lua flags=allow-oom
-- Remove entries that were read from the head of a list of start URLs. Another worker may have removed them already,
-- so only the head is searched. One that was pushed beyond it stays, and is read again.
-- Keys: the list.
-- Arguments: the entries.

local SEARCH_DEPTH = 10000
local list, present = KEYS[1], nil
for _, entry in ipairs(ARGV) do
  if not present and redis.call('LINDEX', list, 0) ~= entry then
    present = {}
    for _, other in ipairs(redis.call('LRANGE', list, 0, #ARGV + SEARCH_DEPTH)) do present[other] = true end
  end
  if not present or present[entry] then redis.call('LREM', list, 1, entry) end
end
