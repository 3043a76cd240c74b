-- What every script but the two simplest begins with: the clock, and ways to talk to Redis.

local call, pack, parse, sub = redis.call, struct.pack, struct.unpack, string.sub
local min, max = math.min, math.max

local meta = call('HMGET', META, 'format', 'clock_offset', 'filed', 'serial', 'rules_hash')
if meta[1] ~= FORMAT then return redis.error_reply('NOSTORE the keys hold no store of this format') end

local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000) + meta[2]

-- Lua's own conversion keeps only 14 digits.
local function decimal(number) return string.format('%d', number) end

-- Wakes the watchers of a topic, in every process.
local function announce(news) call('XADD', NEWS, 'MAXLEN', '~', NEWS_KEPT, '*', news, '') end

-- The bound above every member that starts with `prefix`. None goes on with nine such bytes.
local function past(prefix) return '(' .. prefix .. '\255\255\255\255\255\255\255\255\255' end

-- The first members of an ordered set between two bounds. '(' skips only the empty member.
local function between(key, low, high, limit)
  return call('ZRANGEBYLEX', key, low, high, 'LIMIT', '0', limit)
end

local function under(key, prefix, limit) return between(key, '[' .. prefix, past(prefix), limit) end

-- Lua can pass only some thousands of arguments at once.
local function call_with_all(command, key, values)
  for from = 1, #values, 4096 do
    call(command, key, unpack(values, from, min(from + 4095, #values)))
  end
end
