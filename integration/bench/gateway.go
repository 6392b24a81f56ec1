package main

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/integration/bench/load"
	"github.com/mcpgate/mcpgate/integration/testbed"
)

// gateway is mcp_gateway. Its zero value has the default checks, the call log,
// metrics and Redis.
type gateway struct {
	// variant says how it differs from that.
	variant  string
	settings []string
	store    store
	signIn   signIn
	unlogged bool

	// proof is a reply that shows the settings at work, before the load starts.
	proof proof
	// refusal is text in the 429 that every call gets, once the proof has
	// spent the allowance.
	refusal string
	// cached says that no call reaches the upstream after the proof.
	cached bool
	// knowsCallers gives every caller a turn before the rounds, however long that takes.
	knowsCallers bool
}

// proof is sent until its reply holds one text and lacks the other.
type proof struct {
	// request defaults to the scenario's own.
	request      string
	holds, lacks string
}

func (g gateway) String() string { return strings.TrimSuffix("mcpgate, "+g.variant, ", ") }

func (g gateway) start(t *trial, s *stage) *proxy {
	servers, redisSetting := g.store.start(t)
	settings := append(slices.Clone(g.settings), redisSetting)
	if g.signIn != nil {
		var setting string
		setting, s.credentials = g.signIn(t, servers, s.callers)
		settings = append(settings, setting)
	}

	p := caddySetup{site: testbed.Directive(s.upstreamAddress, settings...), quiet: g.unlogged}.start(t, s)
	p.redis = servers
	p.forwards = g.refusal == "" && !g.cached
	p.counts = g.refusal == "" && g.store != inMemory
	p.audit = func(calls int) { g.audit(t, p, calls) }

	switch {
	case g.refusal != "":
		p.plan.Want = load.Reply{Status: http.StatusTooManyRequests, Holds: g.refusal}
		proof{holds: g.refusal}.await(t, p)
	case g.signIn != nil:
		proof{holds: "-31401"}.await(t, p)
	case g.proof != proof{}:
		g.proof.await(t, p)
	}
	return p
}

// await asks as the first caller, and with no credential.
func (want proof) await(t *trial, p *proxy) {
	const tries = 1000 // more than any allowance that is there to be spent
	if want.request == "" {
		want.request = string(p.plan.Body)
	}
	var reply testbed.Reply
	for range tries {
		check(t.ctx.Err())
		reply = p.caddy.Post(t, want.request, asCaller(0), "Mcp-Protocol-Version: "+p.plan.Header.Get("Mcp-Protocol-Version"))
		if strings.Contains(reply.Body, want.holds) && (want.lacks == "" || !strings.Contains(reply.Body, want.lacks)) {
			return
		}
	}
	t.Fatalf("no reply held %q and lacked %q; the last was %d: %.300s", want.holds, want.lacks, reply.Status, reply.Body)
}

func asCaller(n int) string { return "X-Forwarded-For: " + load.Address(n).String() }

// audit fails the trial if the gateway ever counted without Redis, or saved
// itself the log or the metrics.
func (g gateway) audit(t *trial, p *proxy, calls int) {
	for line := range strings.Lines(p.caddy.Log()) {
		if strings.Contains(line, "Redis") && !strings.Contains(line, `"level":"info"`) {
			t.Fatalf("%s fell back from Redis: %s", g, line)
		}
	}
	if g.refusal == "" && !g.unlogged { // refusals are sampled
		testbed.Eventually(t, 5*time.Second, g.String()+" has logged every call", func() bool {
			return strings.Count(p.caddy.Log(), `"msg":"call"`) >= calls
		})
	}
	if !bytes.Contains(must(p.admin("/metrics")), []byte("caddy_mcp_gateway_")) {
		t.Fatalf("%s kept no metrics", g)
	}
}
