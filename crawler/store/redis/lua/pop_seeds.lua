#!lua flags=allow-oom
-- Take start URLs: a list's first, a set's any, a sorted set's highest.
-- Keys: the list, set or sorted set.
-- Arguments: 'list', 'set' or 'zset'; how many.
-- Result: the entries, or nil.

local kind, count = ARGV[1], ARGV[2]
if kind ~= 'zset' then return redis.call(kind == 'list' and 'LPOP' or 'SPOP', KEYS[1], count) end
local entries, popped = {}, redis.call('ZPOPMAX', KEYS[1], count)
for i = 1, #popped, 2 do entries[#entries + 1] = popped[i] end
return entries
