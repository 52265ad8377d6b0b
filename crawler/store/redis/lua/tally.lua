#!lua
-- Add to the tallies.
-- Keys: the crawl.
-- Arguments: pairs of a name and an amount.
--include prelude

for i = 1, #ARGV, 2 do call('HINCRBYFLOAT', keys.tallies, ARGV[i], ARGV[i + 1]) end
