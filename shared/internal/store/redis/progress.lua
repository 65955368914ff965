-- Every operation on a scope's hash, KEYS[1]. ARGV[1] names the operation.
--
--   h<partition>  the head           o<bucket>  the lease's owner
--   w             the watermark      l<bucket>  when the lease ends, in milliseconds by Redis's clock
--   m<bucket>     set when behind    p<bucket>  when the pending wake is given up for lost
--
-- Lua's numbers are doubles, so heads and the watermark stay text: 16 hexadecimal digits each.

local key = KEYS[1]
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function get(field) return redis.call('HGET', key, field) end
local function set(field, value) redis.call('HSET', key, field, value) end
local function live(field) return tonumber(get(field) or 0) > now end
local function keep(field, milliseconds) set(field, string.format('%.0f', now + milliseconds)) end

-- Halves are compared as numbers, because the order of strings depends on the server's locale.
local function less(a, b)
  local high_a, high_b = tonumber(a:sub(1, 8), 16), tonumber(b:sub(1, 8), 16)
  return high_a < high_b or high_a == high_b and tonumber(a:sub(9), 16) < tonumber(b:sub(9), 16)
end

local function raise(field, value)
  local old = get(field)
  if not old or less(old, value) then set(field, value) end
end

local operations = {}

function operations.report(partition, head, buckets, pending)
  raise('h' .. partition, head)
  local wake = {}
  for bucket = 0, buckets - 1 do
    set('m' .. bucket, 1)
    if not live('l' .. bucket) and not live('p' .. bucket) then
      keep('p' .. bucket, pending)
      wake[#wake + 1] = bucket
    end
  end
  return wake
end

function operations.acquire(bucket, owner, ttl, patience)
  if tonumber(get('p' .. bucket) or 0) <= now + patience then redis.call('HDEL', key, 'p' .. bucket) end
  if live('l' .. bucket) and get('o' .. bucket) ~= owner then
    set('m' .. bucket, 1)
    return false
  end
  redis.call('HDEL', key, 'm' .. bucket)
  set('o' .. bucket, owner)
  keep('l' .. bucket, ttl)
  local fields, heads = redis.call('HGETALL', key), {}
  for i = 1, #fields, 2 do
    if fields[i]:sub(1, 1) == 'h' then
      heads[#heads + 1] = fields[i]:sub(2)
      heads[#heads + 1] = fields[i + 1]
    end
  end
  return heads
end

function operations.release(bucket, owner, ttl)
  if get('o' .. bucket) == owner then redis.call('HDEL', key, 'o' .. bucket, 'l' .. bucket) end
  if not get('m' .. bucket) or live('p' .. bucket) then return 0 end
  keep('p' .. bucket, ttl)
  return 1
end

function operations.watermark(watermark)
  raise('w', watermark)
  return 0
end

local result = operations[ARGV[1]](ARGV[2], ARGV[3], ARGV[4], ARGV[5])
redis.call('EXPIRE', key, 7 * 24 * 3600) -- so that a retired pipeline leaves nothing behind
return result
