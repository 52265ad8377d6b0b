#!lua
-- Change what belongs to the whole crawl.
-- Keys: the crawl.
-- Arguments: a new revision, and a JSON object in which null deletes a name.
--include prelude

call('HSET', keys.format, 'revision', ARGV[1])
for name, value in pairs(cjson.decode(ARGV[2])) do
  if value == cjson.null then call('HDEL', keys.meta, name) else call('HSET', keys.meta, name, value) end
end
