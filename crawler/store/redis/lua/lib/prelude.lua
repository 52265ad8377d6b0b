-- What every script starts with. KEYS[1] is the prefix of one slot's keys; keys.py lists their names.
local call, prefix = redis.call, KEYS[1]
local keys = {}
for _, name in ipairs(KEY_NAMES) do keys[name] = prefix .. name end

local time = call('TIME')
local now, now_micros = time[1] + time[2] / 1e6, time[1] * 1e6 + time[2]

-- In packed arguments and results, NaN stands for "none".
local NONE = 0 / 0
local function optional(number) return number == number and number end

-- Redis refuses a NaN score, and an error would leave a script half done.
local function sane(number) return number == number and number or 0 end

local function score_at(key, index)
  return tonumber(call('ZRANGE', key, index, index, 'WITHSCORES')[2])
end
