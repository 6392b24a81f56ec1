// Package load sends one request over and over from many callers, and checks
// every reply. Each connection sends its next call when the last is answered.
package load

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// patience bounds one call, so that a stuck server fails the run.
const patience = time.Minute

// Plan says what to send, as whom, and what must come back.
type Plan struct {
	// Address is the host:port that serves /mcp.
	Address string
	// TLS is nil for plain HTTP. HTTP2 needs it.
	TLS   *tls.Config
	HTTP2 bool

	Header http.Header
	Body   []byte

	Connections int
	// Callers take turns, each with its [Address] in X-Forwarded-For.
	Callers int
	// Credentials holds one bearer credential for each caller, or none at all.
	Credentials []string

	Want Reply
}

// Reply is what every reply must be. A status alone would not do, since a tool
// error is a 200 too.
type Reply struct {
	Status int
	// Holds is text in the body. It is found soonest near the end.
	Holds string
}

// Address returns the address of caller n, of up to four million.
func Address(n int) netip.Addr {
	return netip.AddrFrom4([4]byte{100, 64 + byte(n>>16), byte(n >> 8), byte(n)})
}

// Generator keeps its connections, and its place among the callers, from one
// run to the next. It makes one run at a time.
type Generator struct {
	plan    Plan
	clients []client
	// bodies has a buffer for each client, which grows only during the first run.
	bodies []bytes.Buffer
	turn   atomic.Int64
}

// client is one connection, dialed on first need.
type client interface {
	// call appends the reply's body to body.
	call(caller int, body *bytes.Buffer) (status int, err error)
	close()
}

// New returns a generator that has not connected yet.
func New(plan Plan) *Generator {
	g := &Generator{plan: plan, bodies: make([]bytes.Buffer, plan.Connections)}
	for range plan.Connections {
		if plan.HTTP2 {
			g.clients = append(g.clients, newHTTP2(&g.plan))
		} else {
			g.clients = append(g.clients, newHTTP1(&g.plan))
		}
	}
	return g
}

// Close closes the connections.
func (g *Generator) Close() {
	for _, c := range g.clients {
		c.close()
	}
}

// For starts calls until d has passed, and waits for the last of them.
func (g *Generator) For(ctx context.Context, d time.Duration) (Result, error) {
	end := time.Now().Add(d)
	return g.run(ctx, func() bool { return time.Now().Before(end) })
}

// Calls makes exactly n calls.
func (g *Generator) Calls(ctx context.Context, n int) (Result, error) {
	var started atomic.Int64
	return g.run(ctx, func() bool { return started.Add(1) <= int64(n) })
}

// run stops at the first reply that is not the wanted one.
func (g *Generator) run(ctx context.Context, more func() bool) (Result, error) {
	group, ctx := errgroup.WithContext(ctx)
	latencies := make([][]time.Duration, len(g.clients))
	start := time.Now()
	for i, c := range g.clients {
		group.Go(func() (err error) {
			latencies[i], err = g.drive(ctx, c, &g.bodies[i], more)
			return err
		})
	}
	err := group.Wait()
	return Result{Elapsed: time.Since(start), latencies: slices.Concat(latencies...)}, err
}

func (g *Generator) drive(ctx context.Context, c client, body *bytes.Buffer, more func() bool) ([]time.Duration, error) {
	var latencies []time.Duration
	want, holds := g.plan.Want, []byte(g.plan.Want.Holds)
	for ctx.Err() == nil && more() {
		body.Reset()
		caller := int(g.turn.Add(1)-1) % g.plan.Callers
		start := time.Now()
		status, err := c.call(caller, body)
		if err != nil {
			return nil, err
		}
		latencies = append(latencies, time.Since(start))
		if status != want.Status || bytes.LastIndex(body.Bytes(), holds) < 0 {
			return nil, fmt.Errorf("wanted %d with %q, and got %d: %.300s", want.Status, want.Holds, status, body.Bytes())
		}
	}
	return latencies, ctx.Err()
}

// Result is one run or more, in which every reply was the wanted one.
type Result struct {
	Elapsed   time.Duration
	latencies []time.Duration
}

// Add counts another run in.
func (r *Result) Add(other Result) {
	r.Elapsed, r.latencies = r.Elapsed+other.Elapsed, append(r.latencies, other.latencies...)
}

// Calls returns how many calls were answered.
func (r Result) Calls() int { return len(r.latencies) }

// Percentile returns the least latency that percent of the calls kept within.
// It needs at least one call.
func (r Result) Percentile(percent int) time.Duration {
	slices.Sort(r.latencies)
	return r.latencies[(r.Calls()*percent-1)/100]
}
