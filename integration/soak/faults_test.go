package soak

import (
	"slices"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

const (
	betweenFaults = 2 * time.Second
	downFor       = 2 * time.Second
	// backOnRedis is how soon a gateway promises to be on a Redis that has returned.
	backOnRedis = 5 * time.Second
)

// stack is two gateways that share a Redis and two upstreams, and what has befallen them.
type stack struct {
	redis     *testbed.Redis
	upstreams []*upstream
	gateways  []*testbed.Gateway

	reloads, withoutRedis, withoutUpstream spans
}

func startStack(t *testing.T) *stack {
	s := &stack{redis: testbed.StartRedis(t), upstreams: []*upstream{startUpstream(t), startUpstream(t)}}
	// The timeout is long so that a busy machine is no outage.
	settings := append([]string{"redis " + s.redis.URL + " { timeout 2s }", "limit requests 6000/1m"}, limits...)
	for range 2 {
		s.gateways = append(s.gateways, startGateway(t, s.upstreams[0].address+" "+s.upstreams[1].address, settings...))
	}
	return s
}

// suffer goes through a round of faults, about half a minute long, again and again.
func (s *stack) suffer(t *testing.T, length time.Duration) {
	round := []func(*testing.T){s.reload, s.killUpstream, s.reload, s.restartRedis, s.reload, s.reload, s.killUpstream, s.reload, s.reload}
	for i, end := 0, time.Now().Add(length); time.Now().Before(end); i++ {
		time.Sleep(betweenFaults)
		round[i%len(round)](t)
	}
}

func (s *stack) reload(t *testing.T) {
	from := time.Now()
	s.gateways[len(s.reloads)%len(s.gateways)].Reload(t)
	s.reloads = append(s.reloads, span{from, time.Now().Add(time.Second)})
}

func (s *stack) killUpstream(t *testing.T) {
	from, u := time.Now(), s.upstreams[len(s.withoutUpstream)%len(s.upstreams)]
	u.Kill()
	time.Sleep(downFor)
	u.start(t)
	// Sessions that were opened before may still be in use.
	s.withoutUpstream = append(s.withoutUpstream, span{from, time.Now().Add(time.Second)})
}

func (s *stack) restartRedis(t *testing.T) {
	from := time.Now()
	s.redis.Kill()
	time.Sleep(downFor)
	s.redis.Restart(t)
	s.withoutRedis = append(s.withoutRedis, span{from, time.Now().Add(backOnRedis)})
}

type span struct{ from, to time.Time }

type spans []span

// touch reports whether any part of an exchange fell in one of the spans.
func (all spans) touch(e exchange) bool {
	return slices.ContainsFunc(all, func(s span) bool { return e.sent.Before(s.to) && e.ended.After(s.from) })
}
