#!lua
-- For each page in turn: drop its old signature, then find its original or become one.
-- Keys: the index.
-- Arguments: the equal bytes that make a match; then for each page its key, URL, signature or '', and bands of 4 bytes.
-- Result: for each page, {URL of the original, equal bytes} or nil.
--include prelude

-- A hash field for each band would cost five times the memory. So entries (band, key) share buckets, and one
-- bucket is split whenever they grow too full: linear hashing.
local ENTRY_BYTES, ENTRIES_PER_BUCKET = 12, 16
local needed = tonumber(ARGV[1])
local shape = call('HMGET', keys.band_counts, 'buckets', 'entries')
local buckets, entries = tonumber(shape[1]) or 1, tonumber(shape[2]) or 0
local round = 1 -- the largest power of two within `buckets`
while 2 * round <= buckets do round = 2 * round end

local function bucket_of(band)
  local number = struct.unpack('>I4', band) % (2 * round)
  return number < buckets and number or number - round
end

local function read(number) return call('HGET', keys.bands, number) or '' end

local function write(number, bucket)
  if bucket == '' then call('HDEL', keys.bands, number) else call('HSET', keys.bands, number, bucket) end
end

local function find(bucket, start_of_entry, from)
  local at = string.find(bucket, start_of_entry, from, true)
  while at and at % ENTRY_BYTES ~= 1 do at = string.find(bucket, start_of_entry, at + 1, true) end
  return at
end

local function split()
  local old, new = buckets - round, buckets
  local bucket, parts = read(old), {[old] = {}, [new] = {}}
  buckets = buckets + 1
  if buckets == 2 * round then round = buckets end
  for at = 1, #bucket, ENTRY_BYTES do
    local entry = string.sub(bucket, at, at + ENTRY_BYTES - 1)
    table.insert(parts[bucket_of(entry)], entry)
  end
  for number, part in pairs(parts) do write(number, table.concat(part)) end
end

local function forget(key, bands)
  call('HDEL', keys.signatures, key)
  for band in string.gmatch(bands, '....') do
    local number = bucket_of(band)
    local bucket = read(number)
    local at = find(bucket, band .. key, 1)
    if at then
      write(number, string.sub(bucket, 1, at - 1) .. string.sub(bucket, at + ENTRY_BYTES))
      entries = entries - 1
    end
  end
end

local function equal_bytes(a, b)
  local equal, others = 0, {string.byte(b, 1, -1)}
  for i, byte in ipairs({string.byte(a, 1, -1)}) do
    if byte == others[i] then equal = equal + 1 end
  end
  return equal
end

local function match(key, url, signature, bands)
  local old = call('HGET', keys.signatures, key)
  if old then
    local old_signature, _, old_bands = cmsgpack.unpack(old)
    if old_signature == signature then return false end
    forget(key, old_bands)
  end
  if signature == '' then return false end
  local compared, roomy, loaded, best_url, best = {}, {}, {}, '', -1
  for band in string.gmatch(bands, '....') do
    local number, crowd = bucket_of(band), 0
    local bucket = read(number)
    local at = find(bucket, band, 1)
    while at do
      local other = string.sub(bucket, at + 4, at + ENTRY_BYTES - 1)
      if not compared[other] then
        compared[other] = true
        local other_signature, other_url = cmsgpack.unpack(call('HGET', keys.signatures, other))
        local equal = equal_bytes(signature, other_signature)
        if equal > best or (equal == best and other_url > best_url) then best_url, best = other_url, equal end
      end
      crowd, at = crowd + 1, find(bucket, band, at + ENTRY_BYTES)
    end
    loaded[number] = bucket
    if crowd < MAX_PAGES_PER_BAND then roomy[#roomy + 1] = band end
  end
  if best >= needed then return {best_url, best} end
  call('HSET', keys.signatures, key, cmsgpack.pack(signature, url, table.concat(roomy)))
  for _, band in ipairs(roomy) do
    local number = bucket_of(band)
    loaded[number] = loaded[number] .. band .. key
    write(number, loaded[number])
  end
  entries = entries + #roomy
  while entries > buckets * ENTRIES_PER_BUCKET do split() end
  return false
end

local result = {}
for i = 2, #ARGV, 4 do result[#result + 1] = match(unpack(ARGV, i, i + 3)) end
call('HSET', keys.band_counts, 'buckets', buckets, 'entries', entries)
return result
