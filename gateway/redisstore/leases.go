package redisstore

import (
	"crypto/rand"
	"sync"
	"time"

	"github.com/mcpgate/mcpgate/gateway/limit"
)

const (
	// leaseTime is LEASE_MS in charge.lua: how long the slots of a dead instance stay taken.
	leaseTime  = 25 * time.Second
	renewAfter = 8 * time.Second
)

// lease is the concurrent slots of one request. Redis lets them go unless they are renewed.
type lease struct {
	id    string
	draws []limit.Draw

	// Guarded by leases.mu:
	renewed time.Time
	ended   bool
}

// leases are those that Redis may hold for this instance: the ones in use, and
// ended ones that it has not been told of yet.
type leases struct {
	mu   sync.Mutex
	held map[*lease]struct{}
}

// newLeaseID names the slots that draws ask for, and is empty if they ask for none.
func newLeaseID(draws []limit.Draw) string {
	if slotsOf(draws) == nil {
		return ""
	}
	return rand.Text() + ":"
}

// open returns a lease on the slots that draws hold, or nil if there are none.
func (ls *leases) open(id string, draws []limit.Draw) *lease {
	slots := slotsOf(draws)
	if slots == nil {
		return nil
	}
	l := &lease{id: id, draws: slots, renewed: time.Now()}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.held == nil {
		ls.held = map[*lease]struct{}{}
	}
	ls.held[l] = struct{}{}
	return l
}

func slotsOf(draws []limit.Draw) (slots []limit.Draw) {
	for i := range draws {
		if draws[i].HoldsSlot() {
			slots = append(slots, draws[i])
		}
	}
	return slots
}

func (ls *leases) forget(l *lease) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	delete(ls.held, l)
}

func (ls *leases) any() bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return len(ls.held) > 0
}

// release waits for Redis, so that the slot is free for the caller's next
// request through any instance. If Redis is away, tendLeases tells it later.
func (s *Store) release(l *lease) {
	s.leases.mu.Lock()
	l.ended = true
	s.leases.mu.Unlock()
	if s.Up() && s.tell(verbUndo, l).wait() == nil {
		s.leases.forget(l)
	}
}

func (s *Store) tell(v verb, l *lease) (last *batch) {
	for i := range l.draws {
		d := &l.draws[i]
		last, _ = s.enqueue(s.tagOf(d), func(c *call) {
			c.begin(v, 1, l.id)
			c.add(s.key(d), entryOf(d))
		})
	}
	return last
}

// tendLeases renews the leases in use and releases the ended. A renewal also
// restores a lease to a Redis that came back empty.
func (s *Store) tendLeases(now time.Time) {
	ls := &s.leases
	renewals, releases := map[*lease]*batch{}, map[*lease]*batch{}
	ls.mu.Lock()
	for l := range ls.held {
		switch age := now.Sub(l.renewed); {
		case l.ended && age > leaseTime:
			delete(ls.held, l)
		case l.ended && s.Up():
			releases[l] = s.tell(verbUndo, l)
		case age > renewAfter && s.Up():
			renewals[l], l.renewed = s.tell(verbRenew, l), now
		}
	}
	ls.mu.Unlock()

	for l, b := range releases {
		if b.wait() == nil {
			ls.forget(l)
		}
	}
	for l, b := range renewals {
		_ = b.wait()
		ls.mu.Lock()
		if l.ended { // meanwhile, so the renewal may have overtaken the release
			ls.held[l] = struct{}{}
		}
		ls.mu.Unlock()
	}
}
