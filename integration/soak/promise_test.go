package soak

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

// promise says that no more than count calls of a kind are admitted within window.
type promise struct {
	kind   string
	count  int
	window time.Duration
}

var (
	rateLimit = promise{"rate-limited call", 20, 2 * time.Second}
	// A call of this kind holds its slot for the whole window, so a limit on
	// concurrent calls makes the same promise.
	slotLimit  = promise{"slot-limited call", 2, 300 * time.Millisecond}
	slotHolder = address(callers)

	limits = []string{
		fmt.Sprintf("limit rate %d/%v { tools search; per all; over refuse }", rateLimit.count, rateLimit.window),
		fmt.Sprintf("limit slots 1000/concurrent { tools count; from %v/32 %d; over refuse }", slotHolder, slotLimit.count),
	}
)

// verify holds each gateway to the promise at all times, and both together
// except while Redis was away or had lost what it knew.
func (p promise) verify(t *testing.T, exchanges []exchange, gateways []*testbed.Gateway, withoutRedis spans) {
	admitted := where(exchanges, func(e exchange) bool { return e.kind == p.kind && e.verdict == served })
	together := p.busiestWindow(where(admitted, func(e exchange) bool { return !withoutRedis.touch(e) }))
	alone := 0
	for _, g := range gateways {
		alone = max(alone, p.busiestWindow(where(admitted, func(e exchange) bool { return e.gateway == g })))
	}

	t.Logf("%s, limit %d: in the busiest %v, %d admitted by both on Redis, %d by one gateway at any time, %d by both at any time",
		p.kind, p.count, p.window, together, alone, p.busiestWindow(admitted))
	if together != p.count || alone > p.count {
		t.Errorf("%s: want the limit reached on Redis, and never passed", p.kind)
	}
}

// busiestWindow counts only the calls that were surely admitted within one
// window, so a slow machine cannot make a kept promise look broken.
func (p promise) busiestWindow(admitted []exchange) (most int) {
	slices.SortFunc(admitted, func(a, b exchange) int { return a.sent.Compare(b.sent) })
	for i, first := range admitted {
		end, n := first.sent.Add(p.window), 0
		for _, e := range admitted[i:] {
			if e.sent.After(end) {
				break
			}
			if e.headed.Before(end) {
				n++
			}
		}
		most = max(most, n)
	}
	return most
}
