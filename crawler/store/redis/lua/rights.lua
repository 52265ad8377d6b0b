#!lua flags=allow-oom
-- Find the commands that the user's ACL denies. Changes nothing, but is refused unless the key may be written.
-- Keys: any slot of the crawl.
-- Arguments: commands.
-- Result: those that are denied.

local denied = {}
for _, command in ipairs(ARGV) do
  -- Some servers want the right number of arguments, and some cannot be asked at all.
  local words = {command, KEYS[1]}
  for _ = 1, 4 do
    local answered, allowed = pcall(redis.acl_check_cmd, unpack(words))
    if answered then
      if not allowed then denied[#denied + 1] = command end
      break
    end
    words[#words + 1] = '0'
  end
end
return denied
