package limit

import (
	"net/netip"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/config"
)

// The promise itself is tested in redisstore, against both stores.

func caller(n int) *Caller {
	return new(Anonymous(netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)})))
}

func rule(m *Memory, count config.Count, window time.Duration) *Rule {
	return NewRule(config.Limit{Name: "r", Rate: config.Rate{Count: count, Window: window}, Over: config.OverRefuse}, m)
}

func admits(m *Memory, r *Rule, at time.Time, who *Caller, cost int) bool {
	draws := r.AppendDraw(nil, who, cost)
	m.Charge(at, draws)
	return Refused(draws) == nil
}

func TestAFullTableForgetsThoseAtTheirLimitLast(t *testing.T) {
	const capacity, exhausted = 6400, 2000
	m, now := NewMemory(capacity), time.Now()
	r := rule(m, 10, time.Hour)
	for n := range exhausted {
		admits(m, r, now, caller(n), 10)
	}
	for n := exhausted; n < 100_000; n++ {
		admits(m, r, now, caller(n), 9)
	}
	if m.Len() > capacity {
		t.Errorf("%d counts are held", m.Len())
	}
	for n := range exhausted {
		if admits(m, r, now, caller(n), 1) {
			t.Fatalf("caller %d was given a fresh allowance", n)
		}
	}
}

func TestCountsThatRanOutAreSweptAway(t *testing.T) {
	m, now := NewMemory(DefaultCapacity), time.Now()
	r := rule(m, 10, time.Minute)
	admits(m, r, now, caller(1), 1)
	admits(m, r, now.Add(time.Second), caller(2), 1)
	if m.Sweep(now.Add(time.Minute)); m.Len() != 1 {
		t.Errorf("%d counts are held", m.Len())
	}
}

func TestAWindowStaysSmallWhateverTheLimit(t *testing.T) {
	var w window
	const span = 60e6
	for now := micros(0); now < 3*span; now += 100 {
		w.slide(now, span)
		w.add(now, span, 1)
	}
	if len(w.slots) > Slots+1 || w.used < 600_000 {
		t.Errorf("%d messages take %d slots", w.used, len(w.slots))
	}
}

func TestCountsBeyondOneSlotAreKept(t *testing.T) {
	m, now := NewMemory(DefaultCapacity), time.Now()
	r := rule(m, 3*maxSlotCount, config.MaxWindow)
	for range 3 {
		if !admits(m, r, now, caller(1), maxSlotCount) {
			t.Fatal("refused below the limit")
		}
	}
	if admits(m, r, now.Add(config.MaxWindow-time.Second), caller(1), 1) || !admits(m, r, now.Add(60*24*time.Hour), caller(1), 1) {
		t.Error("the window lost count")
	}
}

func TestWhichCountApplies(t *testing.T) {
	r := NewRule(config.Limit{
		Rate:  config.Rate{Count: 1, Window: time.Minute},
		Plans: []config.PlanCount{{Plan: "pro", Count: 2}},
		From:  []config.Range{{CIDR: netip.MustParsePrefix("10.0.0.0/24"), Count: 3}, {CIDR: netip.MustParsePrefix("10.0.0.0/16"), Count: config.Off}},
	}, NewMemory(0))
	pro := caller(1)
	pro.Plan = "pro"
	for who, want := range map[*Caller]config.Count{caller(1 << 16): 1, pro: 2, caller(1): 3, caller(1 << 8): config.Off} {
		if got := r.countFor(who); got != want {
			t.Errorf("%v on plan %q gets %v; want %v", who.Address, who.Plan, got, want)
		}
	}
}
