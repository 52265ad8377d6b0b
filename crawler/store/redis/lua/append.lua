#!lua
-- Append to a log or to notes.
-- Keys: the crawl.
-- Arguments: the list's name, how many entries to keep or 0 for all, a new revision or '', then the entries.
--include prelude

local list = prefix .. ARGV[1]
call('SADD', keys.lists, list)
call('RPUSH', list, unpack(ARGV, 4))
if ARGV[2] ~= '0' then call('LTRIM', list, -ARGV[2], -1) end
if ARGV[3] ~= '' then call('HSET', keys.format, 'revision', ARGV[3]) end
