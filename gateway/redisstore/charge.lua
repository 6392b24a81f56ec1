-- Carries out a batch of requests, each all or nothing, by Redis's own clock.
--
-- KEYS has one key for each entry. ARGV[1] is, for each request, its verb, its
-- number of entries and its lease, then those entries. script.go writes it.
--
-- A window is a string: for each slot, oldest first, the time of its last
-- message in microseconds and its count; then the sum of the counts.
-- Concurrent slots are a sorted set of lease names, by their expiry.
--
-- The reply is the time and a record for each entry, in one string, followed by
-- each window that a record names as the one it was over in.

local CHARGE, LOOK, RENEW, UNDO = 1, 2, 3, 4
local REFUSES, OVER = 1, 2 -- an entry's flags
local SLOTS, SLOT, SUM = 60, 12, 4
local LEASE_MS = 25000

local call, pack, read, sub, floor = redis.call, struct.pack, struct.unpack, string.sub, math.floor
local keys, input = KEYS, ARGV[1]

local clock = call('TIME')
local now = clock[1] * 1000000 + clock[2]
local now_ms = floor(now / 1000)
local stored = call('MGET', unpack(keys))
local written, lifetimes = {}, {} -- by key: a busy caller's window is stored once

-- Returns a window without its expired slots, its sum and its oldest time.
local function slide(window, span)
  if not window then return '', 0, now end
  local last, at = #window - SUM, 1
  local used = read('<I4', window, last + 1)
  while at < last do
    local time, count = read('<dI4', window, at)
    if time + span > now then
      if at > 1 then window = sub(window, at, last) .. pack('<I4', used) end
      return window, used, time
    end
    used, at = used - count, at + SLOT
  end
  return '', 0, now
end

local function add(window, span, cost, used)
  local time, keep = now, #window - SUM
  if keep > 0 then
    local newest, count = read('<dI4', window, keep - SLOT + 1)
    local width = floor(span / SLOTS)
    if newest > time then time = newest end
    if time - time % width <= newest then cost, keep = cost + count, keep - SLOT end
  end
  return sub(window, 1, keep) .. pack('<dI4I4', time, cost, used)
end

-- Takes cost out of the slot that a charge at some time went into.
local function refund(window, cost, charged)
  local last = #window - SUM
  for at = 1, last, SLOT do
    local time, count = read('<dI4', window, at)
    if time >= charged then
      if count < cost then break end
      local slot = count > cost and pack('<dI4', time, count - cost) or ''
      local sum = read('<I4', window, last + 1) - cost
      return sub(window, 1, at - 1) .. slot .. sub(window, at + SLOT, last) .. pack('<I4', sum)
    end
  end
  return window
end

local function hold(key, lease, cost)
  for i = 1, cost do call('ZADD', key, now_ms + LEASE_MS, lease .. i) end
  call('PEXPIRE', key, LEASE_MS)
end

local reply, records = {''}, {pack('<d', now)}
local costs, spans, lives, windows, sums, oldests, overs = {}, {}, {}, {}, {}, {}, {}
local at, done = 1, 0
while at <= #input do
  local verb, entries, lease
  verb, entries, lease, at = read('<BHs', input, at)

  local admitted = verb == CHARGE
  for i = 1, entries do
    local key, flags, count, cost, span, life = keys[done + i]
    flags, count, cost, span, life, at = read('<BI4I4ds', input, at)
    local window, used, oldest = '', 0, now
    if span > 0 then
      window, used, oldest = slide(written[key] or stored[done + i], span)
    elseif verb <= LOOK then
      call('ZREMRANGEBYSCORE', key, '-inf', now_ms)
      used = call('ZCARD', key)
    end
    local over = flags >= OVER or (cost > 0 and used + cost > count)
    if over and flags % 2 == REFUSES then admitted = false end
    costs[i], spans[i], lives[i], windows[i], sums[i], oldests[i], overs[i] = cost, span, life, window, used, oldest, over
  end

  for i = 1, entries do
    local key, cost, span, window, used, seen = keys[done + i], costs[i], spans[i], windows[i], sums[i], 0
    if verb == RENEW then
      hold(key, lease, cost)
    elseif verb == UNDO and span == 0 then
      for n = 1, cost do call('ZREM', key, lease .. n) end
    elseif verb == UNDO then
      written[key], lifetimes[key] = refund(window, cost, tonumber(lease)), lives[i]
    elseif overs[i] then
      seen = #reply
      reply[seen + 1] = window
    elseif admitted and cost > 0 then
      used = used + cost
      if span == 0 then
        hold(key, lease, cost)
      else
        written[key], lifetimes[key] = add(window, span, cost, used), lives[i]
      end
    end
    records[done + i + 1] = pack('<I4dH', used, oldests[i] + span - now, seen)
  end
  done = done + entries
end

for key, window in pairs(written) do
  if #window > SUM then call('SET', key, window, 'PX', lifetimes[key]) else call('DEL', key) end
end
reply[1] = table.concat(records)
return reply
