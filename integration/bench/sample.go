package main

import (
	"time"

	"github.com/mcpgate/mcpgate/integration/bench/load"
)

// sample is some load, and what it cost.
type sample struct {
	load.Result
	usage
	resident int
}

// usage is the counters that a sample is the difference of.
type usage struct {
	proxyCPU, redisCPU time.Duration
	redisWrites        int
}

func (p *proxy) usage(t *trial) usage {
	return usage{must(p.process.CPU()), p.redis.cpu(), p.redis.writes(t)}
}

func (u usage) since(old usage) usage {
	return usage{u.proxyCPU - old.proxyCPU, u.redisCPU - old.redisCPU, u.redisWrites - old.redisWrites}
}

// meter takes one sample, from any number of runs. The CPU that a proxy spends
// between its runs, as on collecting garbage, counts too.
type meter struct {
	t      *trial
	p      *proxy
	before usage
	result load.Result
}

func (p *proxy) meter(t *trial) *meter { return &meter{t: t, p: p, before: p.usage(t)} }

func (m *meter) runFor(d time.Duration) {
	m.run(func() (load.Result, error) { return m.p.generator.For(m.t.ctx, d) })
}

func (m *meter) run(calls func() (load.Result, error)) {
	t, p := m.t, m.p
	before := p.stage.upstream.Calls()
	result, err := calls()
	if err != nil {
		t.Fatalf("%s: %v", p.system, err)
	}
	if forwarded := p.stage.upstream.Calls() - before; p.forwards && forwarded != result.Calls() || !p.forwards && forwarded > 0 {
		t.Fatalf("%s: %d of %d calls reached the upstream", p.system, forwarded, result.Calls())
	}
	m.result.Add(result)
}

// read fails the trial unless the proxy did all the work that it stands for.
func (m *meter) read() sample {
	t, p := m.t, m.p
	s := sample{Result: m.result, usage: p.usage(t).since(m.before), resident: must(p.process.Resident())}
	p.calls += s.Calls()

	// A proxy may merge one caller's charges, but not those of different callers.
	if callers := min(s.Calls(), p.plan.Callers); p.counts && s.redisWrites < callers {
		p.finish() // the log may say why
		t.Fatalf("%s: Redis took only %d writes for %d callers", p.system, s.redisWrites, callers)
	}
	return s
}

// loadFor samples the load over d.
func (p *proxy) loadFor(t *trial, d time.Duration) sample {
	m := p.meter(t)
	m.runFor(d)
	return m.read()
}

// loadCalls makes exactly n calls, checked as a sample is.
func (p *proxy) loadCalls(t *trial, n int) {
	m := p.meter(t)
	m.run(func() (load.Result, error) { return p.generator.Calls(t.ctx, n) })
	m.read()
}
