package activity

import (
	"strconv"
	"testing"
	"time"
)

func TestCallersCannotGrowTheRecord(t *testing.T) {
	now := time.Now()
	a := New(now)
	for i := range 20_000 {
		name := strconv.Itoa(i)
		if i%10 == 0 {
			name = "busy"
		}
		a.Record(now, &Call{Method: name, Tool: name, Caller: Caller{KeyID: name}, Outcome: "forwarded"})
	}
	s := a.Summary(now)
	if len(a.tools.counts) > busiestSize || len(a.callers.counts) > busiestSize || len(s.ByMethod) != 1 {
		t.Errorf("%d tools, %d callers and %d methods are kept", len(a.tools.counts), len(a.callers.counts), len(s.ByMethod))
	}
	if top := s.Tools[0]; top.Name != "busy" || top.Count > 2000 || top.Count < 2000-20_000/busiestSize {
		t.Errorf("the busiest tool is %+v", top)
	}
}

func TestAFloodOfRefusalsIsSampledButCounted(t *testing.T) {
	now := time.Now()
	a, refusal, logged := New(now), &Call{Outcome: "rate_limited", Refused: true}, 0
	for range 500 {
		if _, sampled := a.Record(now, refusal); sampled {
			logged++
		}
	}
	unlogged, _ := a.Record(now.Add(time.Second), refusal)
	if s := a.Summary(now); logged != loggedPerSecond || unlogged != 500-logged || s.Refused != 501 {
		t.Errorf("%d logged, %d unlogged, %d counted", logged, unlogged, s.Refused)
	}
}

func TestRecentCallsSlideOut(t *testing.T) {
	start := time.Now()
	a := New(start)
	a.Record(start, &Call{Duration: 7 * ms})
	if p := a.Summary(start).Recent[0]; p.Calls != 1 || p.Latency.P50 < 5 || p.Latency.P99 > 10 {
		t.Errorf("the first point is %+v", p)
	}
	for _, p := range a.Summary(start.Add(Points * Step)).Recent {
		if p.Calls != 0 {
			t.Errorf("%+v is from a lap ago", p)
		}
	}
}
