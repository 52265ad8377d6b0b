-- A site's queue, in chunks small enough for Redis's compact encoding, which takes a quarter of the memory.
-- URLs fill the newest chunk and stay there. With several chunks, `heads` holds the best score of each.
local queue = {}
local CHUNK_SIZE = 128

function queue.key(site, chunk) return site.prefix .. 'q' .. chunk end

function queue.put(site, chunk, key, score)
  call('ZADD', queue.key(site, chunk), sane(score), key)
  site.touched[chunk] = true
end

function queue.add(site, key, score)
  site.fill = site.fill or call('ZCARD', queue.key(site, site.chunk))
  if site.fill >= CHUNK_SIZE then
    site.touched[site.chunk] = true
    site.chunk, site.fill = site.chunk + 1, 0
  end
  site.fill = site.fill + 1
  queue.put(site, site.chunk, key, score)
  return site.chunk
end

function queue.raise(site, chunk, key, score)
  if call('ZADD', queue.key(site, chunk), 'XX', 'GT', 'CH', sane(score), key) == 1 then site.touched[chunk] = true end
end

function queue.score(site, chunk, key) return tonumber(call('ZSCORE', queue.key(site, chunk), key)) end

function queue.remove(site, chunk, key)
  call('ZREM', queue.key(site, chunk), key)
  site.touched[chunk] = true
end

-- Brings `heads` up to date.
function queue.settle(site)
  if site.chunk == 0 then return end
  for chunk in pairs(site.touched) do
    local best = score_at(queue.key(site, chunk), -1)
    if best then call('ZADD', site.prefix .. 'heads', best, chunk) else call('ZREM', site.prefix .. 'heads', chunk) end
  end
  site.touched = {}
  if call('EXISTS', site.prefix .. 'heads') == 0 then site.chunk, site.fill = 0, 0 end
end

function queue.best_score(site)
  queue.settle(site)
  return score_at(site.prefix .. (site.chunk == 0 and 'q0' or 'heads'), -1)
end

-- The best keys that are not held, and their scores.
function queue.best(site, count, held, held_count)
  queue.settle(site)
  local wanted, best, scores = count + held_count, {}, {}
  local heads = site.chunk == 0 and {0} or call('ZREVRANGE', site.prefix .. 'heads', 0, wanted - 1, 'WITHSCORES')
  local floor = heads[2 * wanted] or '-inf'
  for h = 1, #heads, 2 do
    if scores[count] then
      if tonumber(heads[h + 1]) <= scores[count] then break end
      floor = scores[count]
    end
    local found = call('ZREVRANGEBYSCORE', queue.key(site, heads[h]), '+inf', floor, 'WITHSCORES', 'LIMIT', 0, wanted)
    for i = 1, #found, 2 do
      if not held[found[i]] then
        local score, place = tonumber(found[i + 1]), #best + 1
        while place > 1 and scores[place - 1] < score do place = place - 1 end
        if place > count then break end
        table.insert(best, place, found[i])
        table.insert(scores, place, score)
        best[count + 1], scores[count + 1] = nil, nil
      end
    end
  end
  return best, scores
end
