// Package limit counts messages, so that no stretch of time as long as a
// limit's window admits more than its count.
//
// A [Rule] says what a request owes, as a [Draw]. A [Limiter] charges all of a
// request's draws or none: to this instance's [Memory] and, if there is one,
// to a [Shared] store.
package limit

import (
	"net/netip"
	"time"
)

// Subject is whoever a count is kept for: an address, or the digest of a key or account.
type Subject = [16]byte

// Everyone is the subject of a limit that all callers share.
var Everyone = Subject{0: 0xff, 15: 0xff} // a multicast address, which no caller has

// Network returns the addresses that count as one caller: an IPv4 address
// alone, or an IPv6 address's /64.
func Network(address netip.Addr) netip.Prefix {
	network, _ := address.Prefix(min(address.BitLen(), 64))
	return network
}

// AddressSubject returns the subject of an address's [Network].
func AddressSubject(address netip.Addr) Subject { return Network(address).Addr().As16() }

// Counter is what is being counted. Counts outlive a reload for as long as it
// stays the same.
type Counter struct {
	// Name is unique within a gateway, and includes the window.
	Name string
	// Window is zero for a count of requests in flight.
	Window time.Duration
	// id stands for Name in Memory's keys.
	id uint32
}

// Draw is what one request asks of one limit, and what came of it.
type Draw struct {
	Rule    *Rule
	Counter *Counter
	Subject Subject
	// Count is the limit for this caller. Cost is what to add; zero only looks.
	Count, Cost int
	// Refuses says that the request fails if this draw is over. Any other draw
	// that is over is merely left uncharged.
	Refuses bool

	// Used is how much of Count is taken, this request included if it was charged.
	Used int
	// Reset is how long until some of that is free again.
	Reset time.Duration
	// Over says that Cost did not fit, and Wait how long until it would.
	Over bool
	Wait time.Duration
	// Seen is the shared window, oldest slot first, if a shared store found the draw over.
	Seen []Slot

	// shard is where a [Memory] that has judged the draw keeps its count.
	shard *shard
}

// Slot is the messages of one sixtieth of a window, as a shared store reports them.
type Slot struct {
	// Age is the time since the last of them.
	Age   time.Duration
	Count int
}

// ConcurrentWait is the wait announced for a slot, since nobody knows when one will be free.
const ConcurrentWait = time.Second

// Observe records how one store finds the draw. Of several stores, the fullest counts.
func (d *Draw) Observe(used int, reset time.Duration) {
	if used >= d.Used {
		d.Used, d.Reset = used, reset
	}
}

// Deny records that the draw will not fit for at least wait.
func (d *Draw) Deny(wait time.Duration) { d.Over, d.Wait = true, max(d.Wait, wait) }

func (d *Draw) fits(used int) bool { return d.Cost == 0 || used+d.Cost <= d.Count }

func (d *Draw) key() key { return key{d.Subject, d.Counter.id} }

// span is the window's length, or zero for a count of requests in flight.
func (d *Draw) span() micros { return micros(d.Counter.Window.Microseconds()) }

// Remaining is how much of the count is left.
func (d *Draw) Remaining() int { return max(d.Count-d.Used, 0) }

// Refused returns the refusing draw that is over with the longest wait, or nil
// if the request is admitted.
func Refused(draws []Draw) (worst *Draw) {
	for i := range draws {
		if d := &draws[i]; d.Refuses && d.Over && (worst == nil || d.Wait > worst.Wait) {
			worst = d
		}
	}
	return worst
}

// Tightest returns the refusing draw that is closest to running out, or nil.
func Tightest(draws []Draw) *Draw {
	tightest := Refused(draws)
	if tightest != nil {
		return tightest
	}
	for i := range draws {
		d := &draws[i]
		if d.Refuses && (tightest == nil || d.Remaining() < tightest.Remaining() ||
			d.Remaining() == tightest.Remaining() && d.Reset > tightest.Reset) {
			tightest = d
		}
	}
	return tightest
}

// Charged reports whether an admitted request added anything to this draw's count.
func (d *Draw) Charged() bool { return !d.Over && d.Cost > 0 }

// HoldsSlot reports whether an admitted request has something to give back when it ends.
func (d *Draw) HoldsSlot() bool { return d.Charged() && d.Counter.Window == 0 }
