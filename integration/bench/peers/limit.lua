-- Reads a JSON-RPC request, and charges its caller with one Redis script.
local cjson = require "cjson.safe"
local redis = require "nginx.redis"

local count, window = 600, 60

-- A fixed window: the cheapest shared limit, though it lets twice the count
-- through around the window's edge.
local script = [[
local used = redis.call("INCR", KEYS[1])
if used == 1 then redis.call("EXPIRE", KEYS[1], ARGV[1]) end
return used
]]
local digest

return function(redis_port)
	ngx.req.read_body()
	local message = cjson.decode(ngx.req.get_body_data() or "")
	if type(message) ~= "table" or message.jsonrpc ~= "2.0" or type(message.method) ~= "string" then
		return ngx.exit(ngx.HTTP_BAD_REQUEST)
	end

	local store = redis:new()
	assert(store:connect("127.0.0.1", redis_port))
	digest = digest or assert(store:script("load", script))
	local used = assert(store:evalsha(digest, 1, "requests:" .. ngx.var.remote_addr, window))
	assert(store:set_keepalive(0, 256))
	if used > count then
		return ngx.exit(ngx.HTTP_TOO_MANY_REQUESTS)
	end
end
