package main

import (
	"time"

	"github.com/mcpgate/mcpgate/integration/bench/load"
	"github.com/mcpgate/mcpgate/integration/bench/machine"
	"github.com/mcpgate/mcpgate/integration/testbed"
)

// system is a proxy in one configuration.
type system interface {
	// String names it in the tables, and is unique within a scenario.
	String() string
	start(*trial, *stage) *proxy
}

// proxy is a running system.
type proxy struct {
	system  system
	stage   *stage
	process machine.Process
	// caddy is nil for Traefik and nginx.
	caddy *testbed.Gateway
	redis redisServers
	plan  load.Plan
	// forwards and counts say whether calls must reach the upstream, and Redis.
	forwards, counts bool
	// audit fails the trial if the log shows work left undone. It may be nil.
	audit func(calls int)

	generator *load.Generator
	// calls is the sum of all samples.
	calls int
}

func processOf(p *testbed.Process) machine.Process { return machine.Process(p.Cmd.Process.Pid) }

// launch starts a system, and readies its load.
func launch(t *trial, s *stage, sys system) *proxy {
	p := sys.start(t, s)
	p.system, p.stage, p.generator = sys, s, load.New(p.plan)
	t.Cleanup(p.generator.Close)
	return p
}

// sample is one stretch of load, and what it cost.
type sample struct {
	load.Result
	usage
	resident int
}

// usage is the counters that a sample is the difference of.
type usage struct {
	proxyCPU, redisCPU     time.Duration
	forwarded, redisWrites int
}

func (p *proxy) usage(t *trial) usage {
	return usage{must(p.process.CPU()), p.redis.cpu(), p.stage.upstream.Calls(), p.redis.writes(t)}
}

func (u usage) since(old usage) usage {
	return usage{u.proxyCPU - old.proxyCPU, u.redisCPU - old.redisCPU, u.forwarded - old.forwarded, u.redisWrites - old.redisWrites}
}

// loadFor samples the load over d.
func (p *proxy) loadFor(t *trial, d time.Duration) sample {
	return p.sample(t, func() (load.Result, error) { return p.generator.For(t.ctx, d) })
}

// loadCalls makes exactly n calls, checked as a sample is.
func (p *proxy) loadCalls(t *trial, n int) {
	p.sample(t, func() (load.Result, error) { return p.generator.Calls(t.ctx, n) })
}

// sample fails the trial unless the proxy did all the work that it stands for.
func (p *proxy) sample(t *trial, run func() (load.Result, error)) sample {
	before := p.usage(t)
	result, err := run()
	if err != nil {
		t.Fatalf("%s: %v", p.system, err)
	}
	s := sample{Result: result, usage: p.usage(t).since(before), resident: must(p.process.Resident())}
	p.calls += s.Calls()

	// A proxy may merge one caller's charges, but not those of different callers.
	callers := min(s.Calls(), p.plan.Callers)
	switch {
	case p.forwards && s.forwarded != s.Calls(), !p.forwards && s.forwarded > 0:
		t.Fatalf("%s: %d of %d calls reached the upstream", p.system, s.forwarded, s.Calls())
	case p.counts && s.redisWrites < callers:
		p.finish() // the log may say why
		t.Fatalf("%s: Redis took only %d writes for %d callers", p.system, s.redisWrites, callers)
	}
	return s
}

// finish makes the checks that are too slow to make after each sample.
func (p *proxy) finish() {
	if p.audit != nil {
		p.audit(p.calls)
	}
}
