package main

import (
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

// finish makes the checks that are too slow to make after each sample.
func (p *proxy) finish() {
	if p.audit != nil {
		p.audit(p.calls)
	}
}
