package main

import (
	"fmt"
	"time"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

// wideSuite varies one thing at a time. Sizes come in steps of about ten, to
// show whether cost grows faster than the input.
var wideSuite = []scenario{
	{"call-30KB", "a call with 30 KB of text", besideBare(traffic{exchange: textCall(30e3)})},
	{"call-300KB", "a call with 300 KB of text", besideBare(traffic{exchange: textCall(300e3), connections: 16})},
	{"call-4MB", "a call with 4 MB of text", besideBare(traffic{exchange: textCall(4e6), connections: 4})},
	{"call-rows-400KB", "a call with 400 KB of small objects", besideBare(traffic{exchange: rowsCall(400e3), connections: 4})},
	{"call-rows-4MB", "a call with 4 MB of small objects", besideBare(traffic{exchange: rowsCall(4e6), connections: 2})},
	{"overload", "so many of those at once that each waits longer than Redis's timeout", besideBare(traffic{exchange: rowsCall(4e6), connections: 24})},

	{"result-1MB", "a JSON result of 1 MB", besideBare(traffic{exchange: resultOf(1e6), connections: 16})},
	{"result-50MB", "a JSON result of 50 MB", besideBare(traffic{exchange: resultOf(50e6), connections: 2})},
	{"result-stream-1MB", "an event of 1 MB", besideBare(traffic{exchange: resultOf(1e6), stream: true, connections: 16})},
	{"result-stream-50MB", "an event of 50 MB", besideBare(traffic{exchange: resultOf(50e6), stream: true, connections: 2})},
	{"stream-late", "a stream whose event follows its head by 1 ms", besideBare(traffic{stream: true, pause: time.Millisecond})},

	{"batch-16", "batches of 16, each counted here as one call", race{
		traffic: traffic{exchange: batchOf(16)},
		subject: gateway{settings: []string{ampleRequests}},
		against: bare,
	}},
	{"modern", "requests of revision " + testbed.Modern, besideBare(traffic{exchange: modernCall})},
	{"tls", "clients on HTTP/1.1 over TLS", besideBare(traffic{clients: overTLS})},
	{"http2", "clients on HTTP/2", besideBare(traffic{clients: overHTTP2})},
	{"tls-upstream", "an upstream behind TLS", besideBare(traffic{upstreamTLS: true})},

	{"keys-file", "10,000 keys in use, of 100,000 in a file", signedIn("keys in a file", keysInFile)},
	{"keys-redis", "10,000 keys in use, of 100,000 in Redis", signedIn("keys in Redis", keysInRedis)},
	{"tokens", "10,000 OAuth tokens in use", signedIn("tokens", tokens)},

	{"ten-limits", "ten limits that each count every call", race{
		subject: gateway{variant: "ten limits", settings: []string{
			"limit second 100/1s",
			"limit hourly 10000/1h",
			"limit daily 100000/day",
			"limit monthly 1000000/30d { over log }",
			"limit address 600/1m { per address }",
			"limit everyone 1000000000/1m { per all }",
			"limit calls 600/1m { methods tools/* }",
			"limit search 600/1m { tools search }",
			"limit running 64/concurrent",
		}},
		against: plainWithRedis,
	}},
	{"validate", "arguments checked against the tool's schema", race{
		subject: gateway{
			variant:  "`validate`",
			settings: []string{"tools { validate }"},
			proof:    proof{request: testbed.Call("search", `"limit":0`), holds: "Input validation error"},
		},
		against: []comparison{{proxyCPU, gateway{}, within(1.15)}},
	}},
	{"max-result-2KB", "a result of 2 KB under max_result", capped(2e3, traffic{})},
	{"max-result-stream-2KB", "an event of 2 KB under max_result", capped(2e3, traffic{stream: true})},
	{"max-result-1MB", "a result of 1 MB under max_result", capped(1e6, traffic{connections: 4})},
	{"max-result-10MB", "a result of 10 MB under max_result", capped(10e6, traffic{connections: 2})},

	{"list-filtered-500", "a list of 500 tools, a tenth of them hidden", filtered(500)},
	{"list-filtered-5000", "a list of 5,000 tools, a tenth of them hidden", filtered(5000)},
	{"list-cached-500", "a list of 500 tools from the cache", race{
		traffic: traffic{exchange: listOf(500), connections: 16},
		subject: gateway{variant: "`cache_lists`", settings: []string{"cache_lists 1h"}, proof: proof{holds: lastWords}, cached: true},
		against: []comparison{{proxyCPU, gateway{}, within(1)}},
	}},

	{"hot-caller", "every call from one caller", race{
		traffic: traffic{callers: 1},
		subject: gateway{settings: []string{ampleBurst, ampleRequests}},
		against: bare,
	}},
	{"million-callers", "a million callers in turn", race{
		traffic: traffic{callers: 1e6},
		subject: gateway{knowsCallers: true},
		against: bare,
	}},
	{"redis-1ms", "a Redis 1 ms away, there and back", race{
		subject: gateway{variant: "Redis 1 ms away", store: inDistantRedis},
		against: append([]comparison{{medianLatency, gateway{}, noTarget}}, plainWithRedis...),
	}},
	{"cluster", "a Redis Cluster of three shards", race{
		subject: gateway{variant: "Cluster", store: inCluster},
		against: plainWithRedis,
	}},
}

var (
	bare           = []comparison{{proxyCPU, reverseProxy{}, noTarget}}
	plain          = []comparison{{proxyCPU, gateway{}, noTarget}}
	plainWithRedis = []comparison{{proxyCPU, gateway{}, noTarget}, {redisCPU, gateway{}, noTarget}}
)

func besideBare(tr traffic) race { return race{traffic: tr, against: bare} }

func signedIn(variant string, by signIn) race {
	return race{
		subject: gateway{variant: variant, signIn: by, knowsCallers: true},
		against: []comparison{{proxyCPU, gateway{}, within(1.05)}},
	}
}

// capped sets max_result so that the result only just passes: escapes make
// its text about 2% shorter than its size.
func capped(size int, tr traffic) race {
	tr.exchange = resultOf(size)
	return race{traffic: tr, subject: gateway{variant: "`max_result`", settings: []string{fmt.Sprint("max_result ", size-size/200)}}, against: plain}
}

func filtered(tools int) race {
	return race{
		traffic: traffic{exchange: listOf(tools), connections: 4},
		subject: gateway{variant: "`deny`", settings: []string{"tools { deny admin_* }"}, proof: proof{holds: lastWords, lacks: "admin_"}},
		against: plain,
	}
}
