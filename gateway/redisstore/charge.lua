-- Carries out a batch of requests, each all or nothing, by Redis's own clock.
--
-- KEYS has one key for each entry, and ARGV[1] the entries as script.go writes
-- them: how many in a row are alike, verb, flags, how many more the request has,
-- count, cost, the window's length, and a word. The word is a lease for
-- concurrent slots, the time of the charge for a refund, and otherwise the
-- key's life in milliseconds.
--
-- A window is one string, so that a charge reads and writes it with few calls:
-- a head (the sum of its counts and its oldest time), then its slots, newest
-- first (the time of the last message in microseconds, and a count).
-- Concurrent slots are a sorted set of lease names, by their expiry.
--
-- The reply is the time, then a head and a slot for each entry in one string,
-- then the index and the slots of each entry that was over. Making a string is
-- what costs the most here, so a head is sent just as it was packed to be stored.

local CHARGE, LOOK, RENEW, UNDO = 1, 2, 3, 4
local REFUSES, OVER = 1, 2
local ENTRY, HEAD, SLOT, HEAD_AND_SLOT = '<HBBHI4I4ds', '<I4d', '<dI4', '<I4ddI4'
local SIZE = 12 -- of a head, and of a slot
local SLOTS, LEASE_MS = 60, 25000

local call, pack, read, sub = redis.call, struct.pack, struct.unpack, string.sub
local keys, input = KEYS, ARGV[1]

local clock = call('TIME')
local now = clock[1] * 1000000 + clock[2]
local stored, changed = call('MGET', unpack(keys)), {}

-- Returns what is in use, the oldest time, the newest slot's time and count,
-- and a window whose slots are all still in force.
local function look(i, span)
  local key = keys[i]
  if span == 0 then
    call('ZREMRANGEBYSCORE', key, '-inf', math.floor(now / 1000))
    return call('ZCARD', key), now, 0, 0, ''
  end
  local window = changed[key] or stored[i]
  if not window or window == '' then return 0, now, 0, 0, '' end
  local used, oldest, newest, latest = read(HEAD_AND_SLOT, window)
  if newest + span <= now then return 0, now, 0, 0, '' end
  if oldest + span <= now then
    local size, count = #window, 0
    repeat
      used, size = used - count, size - SIZE
      oldest, count = read(SLOT, window, size + 1)
    until oldest + span > now
    window = sub(window, 1, size + SIZE)
  end
  return used, oldest, newest, latest, window
end

local function hold(key, lease, cost)
  for n = 1, cost do call('ZADD', key, math.floor(now / 1000) + LEASE_MS, lease .. n) end
  call('PEXPIRE', key, LEASE_MS)
end

-- Takes cost out of the slot that a charge at some time went into.
local function refund(key, window, used, cost, charged)
  for at = #window - SIZE + 1, SIZE + 1, -SIZE do
    local time, count = read(SLOT, window, at)
    if time >= charged then
      if count < cost then return end
      local slots = sub(window, SIZE + 1, at - 1) .. (count > cost and pack(SLOT, time, count - cost) or '') .. sub(window, at + SIZE)
      changed[key] = slots == '' and '' or pack(HEAD, used - cost, (read(SLOT, slots, #slots - SIZE + 1))) .. slots
      return call('SET', key, changed[key], 'XX', 'KEEPTTL')
    end
  end
end

local function is_over(flags, used, cost, count)
  return flags >= OVER or (cost > 0 and used + cost > count)
end

-- Says whether all the refusing entries of a request fit, before any is charged.
local function fits(i, at)
  repeat
    local _, _, flags, more, count, cost, span, _, next_at = read(ENTRY, input, at)
    if flags % 2 == REFUSES and is_over(flags, look(i, span), cost, count) then return false end
    i, at = i + 1, next_at
  until more == 0
  return true
end

local reply = {pack('<d', now), ''}
local heads = stored -- each replaces its entry's window, since nothing looks back
local alike, more, next_at = 0, 0, 1
local at, verb, flags, count, cost, span, word, admitted
for i = 1, #keys do
  local first = more == 0
  if alike == 0 then
    at = next_at
    alike, verb, flags, more, count, cost, span, word, next_at = read(ENTRY, input, at)
  end
  alike = alike - 1
  if first then admitted = verb == CHARGE and (more == 0 or fits(i, at)) end

  local key, head = keys[i], nil
  local used, oldest, newest, latest, window = look(i, span)
  if verb <= LOOK and is_over(flags, used, cost, count) then
    reply[#reply + 1] = pack('<H', i - 1) .. sub(window, SIZE + 1)
  elseif admitted and cost > 0 and span > 0 then
    local time, rest, width = newest > now and newest or now, SIZE + 1, (span - span % SLOTS) / SLOTS
    if time - time % width <= newest then -- the newest slot is still open
      rest = rest + SIZE
      if #window < rest then oldest = time end
    else
      latest = 0
    end
    head = pack(HEAD_AND_SLOT, used + cost, oldest, time, latest + cost)
    window = head .. sub(window, rest)
    changed[key] = window
    call('SET', key, window, 'PX', word)
  elseif (admitted and cost > 0) or verb == RENEW then
    used = used + cost
    hold(key, word, cost)
  elseif verb == UNDO and span > 0 then
    refund(key, window, used, cost, tonumber(word))
  elseif verb == UNDO then
    for n = 1, cost do call('ZREM', key, word .. n) end
  end
  heads[i] = head or pack(HEAD_AND_SLOT, used, oldest, newest, latest)
end

reply[2] = table.concat(heads)
return reply
