package main

import (
	"bufio"
	"fmt"
	"net/http"

	"github.com/dustin/go-humanize"
)

const (
	kibibyte = 1 << 10
	mebibyte = 1 << 20
)

// memorySuite measures each case once, in a fresh process.
var memorySuite = []scenario{
	{"callers-100k", "100,000 callers counted in memory", trackedCallers{100_000, memoryCounters}},
	{"callers-100k-redis", "100,000 callers counted in Redis", trackedCallers{100_000, gateway{}}},
	{"callers-1m", "a million callers counted in memory", trackedCallers{1_000_000, memoryCounters}},
	{"callers-1m-redis", "a million callers counted in Redis", trackedCallers{1_000_000, gateway{}}},
	{"idle-streams", "2,000 streams on which nothing happens", idleStreams(2000)},
	{"pass-5MB", "JSON results of 5 MB that no rule reads", passing{size: 5e6}},
	{"pass-50MB", "JSON results of 50 MB that no rule reads", passing{size: 50e6}},
	{"pass-stream-50MB", "events of 50 MB that no rule reads", passing{size: 50e6, stream: true}},
}

// footprint is a Caddy process's memory in bytes, with all garbage collected.
type footprint struct {
	// live is the heap and the stacks.
	live, resident, redis float64
}

func (p *proxy) footprint(t *trial) footprint {
	p.collectGarbage()
	stats := p.memStats()
	return footprint{float64(stats.HeapAlloc + stats.StackInuse), float64(must(p.process.Resident())), float64(p.redis.memory(t))}
}

// growthPer returns what each of n things has added since old.
func (f footprint) growthPer(n int, old footprint) footprint {
	count := float64(n)
	return footprint{(f.live - old.live) / count, (f.resident - old.resident) / count, (f.redis - old.redis) / count}
}

// trackedCallers makes one call from each of many callers.
type trackedCallers struct {
	callers int
	gateway gateway
}

var callerColumns = columns{
	"Scenario", "Callers remembered:", "Heap and stacks, B/caller:", "RSS, B/caller:", "Redis, B/caller:", "Target:", "Verdict",
}

func (e trackedCallers) run(t *trial) {
	const most, warmUp = 500, 1000
	e.gateway.settings = []string{"limit requests 600/1h"} // so that none expires meanwhile
	p := launch(t, newStage(t, traffic{callers: warmUp + e.callers}), e.gateway)
	p.loadCalls(t, warmUp)
	before := p.footprint(t)
	p.loadCalls(t, e.callers)
	after := p.footprint(t)

	remembered := e.remembered(t, p)
	if remembered == 0 {
		t.Fatalf("the gateway remembers none of its callers")
	}
	p.finish()
	each, redis := after.growthPer(remembered, before), ""
	if p.redis != nil {
		redis = figure(each.redis)
	}
	t.report.add(callerColumns, t.scenario, figure(float64(remembered)), figure(each.live), figure(each.resident), redis,
		fmt.Sprint(most, " B"), verdict(each.live <= most))
}

// remembered estimates how many callers still have their first call counted.
// A full table forgets some, and those must not lower the average.
func (e trackedCallers) remembered(t *trial, p *proxy) (callers int) {
	const asked = 1000
	step := e.callers / asked
	for i := range asked {
		if p.caddy.Post(t, string(p.plan.Body), asCaller(p.plan.Callers-1-i*step)).Header.Get("RateLimit-Remaining") == "598" {
			callers += step
		}
	}
	return callers
}

// idleStreams opens that many streams, each from its own caller.
type idleStreams int

var streamColumns = columns{"Scenario", "System", "Heap and stacks, KiB/stream:", "RSS, KiB/stream:", "Target:", "Verdict"}

func (n idleStreams) run(t *trial) {
	const most = 40
	ours, theirs := n.cost(t, gateway{}), n.cost(t, reverseProxy{})
	t.report.add(streamColumns, t.scenario, gateway{}.String(), figure(ours.live/kibibyte), figure(ours.resident/kibibyte),
		fmt.Sprint(most, " KiB"), verdict(ours.live <= most*kibibyte))
	t.report.add(streamColumns, t.scenario, reverseProxy{}.String(), figure(theirs.live/kibibyte), figure(theirs.resident/kibibyte), "", "")
}

func (n idleStreams) cost(t *trial, sys system) footprint {
	s := newStage(t, traffic{connections: 1})
	p := launch(t, s, sys)
	p.loadCalls(t, 1000)
	before := p.footprint(t)
	for caller := range int(n) {
		check(t.ctx.Err())
		stream := p.caddy.Open(t, http.MethodGet, "/mcp", nil, "Accept: text/event-stream", asCaller(caller))
		if line := must(bufio.NewReader(stream.Body).ReadString('\n')); line != "event: message\n" {
			t.Fatalf("%s: a stream began with %s and %q", sys, stream.Status, line)
		}
	}
	after := p.footprint(t)
	if open := s.upstream.Streams(); open != int(n) {
		t.Fatalf("%s: %d of %d streams are open", sys, open, n)
	}
	p.finish()
	return after.growthPer(int(n), before)
}

// passing sends large results through, four at a time. A proxy that held even
// one of them whole would grow by its size.
type passing struct {
	size   int
	stream bool
}

var passingColumns = columns{"Scenario", "System", "Allocated, KiB/call:", "Growth of peak RSS, MiB:", "Target:", "Verdict"}

func (e passing) run(t *trial) {
	const calls, most = 16, 4 * mebibyte
	s := newStage(t, traffic{exchange: resultOf(e.size), stream: e.stream, connections: 4})
	for _, sys := range []system{gateway{}, reverseProxy{}} {
		p := launch(t, s, sys)
		p.collectGarbage()
		before := p.memStats()
		check(p.process.ResetPeak())
		resident := must(p.process.Resident())
		p.loadCalls(t, calls)
		growth := must(p.process.PeakResident()) - resident
		allocated := float64(p.memStats().TotalAlloc-before.TotalAlloc) / calls
		p.finish()

		var goal, outcome string
		if _, ours := sys.(gateway); ours {
			goal, outcome = humanize.IBytes(most), verdict(growth <= most)
		}
		t.report.add(passingColumns, t.scenario, sys.String(), figure(allocated/kibibyte), figure(float64(growth)/mebibyte), goal, outcome)
	}
}
