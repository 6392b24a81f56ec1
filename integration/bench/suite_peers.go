package main

// peersSuite holds the headline figures.
var peersSuite = []scenario{
	{"json", "a small call with a JSON reply", race{against: everyPeer}},
	{"stream", "a small call answered by a one-event stream", race{traffic: traffic{stream: true}, against: everyPeer}},
	{"parts", "what the log, Redis, Caddy itself and the collector's headroom add to the JSON call", race{against: []comparison{
		{proxyCPU, gateway{variant: "no call log", unlogged: true}, noTarget},
		{proxyCPU, memoryCounters, noTarget},
		{proxyCPU, respond{}, noTarget},
		{proxyCPU, reverseProxy{env: "GOGC=400"}, noTarget}, // the most that a gateway gives itself
	}}},

	{"lone-json", "one call at a time, with counters in memory", race{
		traffic: traffic{connections: 1},
		subject: memoryCounters,
		against: []comparison{{medianLatency, reverseProxy{}, within(1)}},
	}},
	{"lone-stream", "the same, answered by a stream", race{
		traffic: traffic{connections: 1, stream: true},
		subject: memoryCounters,
		against: []comparison{{medianLatency, reverseProxy{}, within(1)}},
	}},

	// A window of an hour keeps the allowance spent, so that every reply is a refusal.
	{"flood-burst", "one address past its burst", race{
		traffic: traffic{callers: 1},
		subject: gateway{settings: []string{"burst 200/1h"}, refusal: "error_description"},
		against: []comparison{{proxyCPU, respond{}, within(1.2)}},
	}},
	{"flood-limit", "one caller past its requests limit", race{
		traffic: traffic{callers: 1},
		subject: gateway{settings: []string{ampleBurst, "limit requests 600/1h"}, refusal: "-31429"},
		against: []comparison{{proxyCPU, respond{}, within(1.2)}},
	}},
}

var everyPeer = []comparison{
	{proxyCPU, reverseProxy{}, timesLess(2)},
	{totalCPU, traefik, timesLess(2)},
	{totalCPU, nginx, within(1)},
	{redisCPU, traefik, timesLess(3)},
}

var memoryCounters = gateway{variant: "counters in memory", store: inMemory}

// These count as the defaults do, and refuse nothing.
const (
	ampleBurst    = "burst 1000000/1s"
	ampleRequests = "limit requests 1000000000/1m"
)
