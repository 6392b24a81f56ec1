package activity

import (
	"cmp"
	"slices"
	"time"
)

// Summary is the activity at one moment. Calls include those that were refused.
type Summary struct {
	Since   time.Time `json:"since"`
	Calls   uint64    `json:"calls"`
	Refused uint64    `json:"refused"`
	// Refusals are by reason, the commonest first, as are Tools and Callers.
	Refusals   []Tally       `json:"refusals"`
	Tools      []Tally       `json:"tools"`
	Callers    []Tally       `json:"callers"`
	ByMethod   []MethodCount `json:"by_method"`
	OverLimits []LimitCount  `json:"over_limits"`
	Latency    Latency       `json:"latency"`
	// Recent has a point for each step, oldest first, back to Since at most.
	Recent    []Point   `json:"recent"`
	Durations Histogram `json:"-"`
}

// MethodCount is the calls of one method that had one outcome.
type MethodCount struct {
	Method  string `json:"method"`
	Outcome string `json:"outcome"`
	Count   uint64 `json:"count"`
}

// LimitCount is the requests that were over one limit.
type LimitCount struct {
	Limit
	Count uint64 `json:"count"`
}

// Point is the calls of one [Step].
type Point struct {
	Start   time.Time `json:"start"`
	Calls   uint64    `json:"calls"`
	Refused uint64    `json:"refused"`
	Latency Latency   `json:"latency"`
}

// Summary sums up the calls so far.
func (a *Activity) Summary(now time.Time) Summary {
	const listed = 10
	a.mu.Lock()
	defer a.mu.Unlock()
	s := Summary{
		Since: a.since, Latency: a.durations.latency(), Durations: a.durations,
		Tools:    a.tools.top(listed, func(name string) string { return name }),
		Callers:  a.callers.top(listed, Caller.String),
		Refusals: []Tally{}, ByMethod: []MethodCount{}, OverLimits: []LimitCount{},
	}
	for name, o := range a.outcomes {
		var total uint64
		for i, count := range o.byMethod {
			if total += count; count > 0 {
				s.ByMethod = append(s.ByMethod, MethodCount{Method: methods[i], Outcome: name, Count: count})
			}
		}
		if s.Calls += total; o.refused {
			s.Refused += total
			s.Refusals = append(s.Refusals, Tally{Name: name, Count: total})
		}
	}
	for l, count := range a.over {
		s.OverLimits = append(s.OverLimits, LimitCount{Limit: l, Count: count})
	}
	for step := max(stepOf(a.since), stepOf(now)-Points+1); step <= stepOf(now); step++ {
		p := a.pointAt(step)
		start := time.Unix(step*int64(Step/time.Second), 0)
		s.Recent = append(s.Recent, Point{Start: start, Calls: p.calls, Refused: p.refused, Latency: p.durations.latency()})
	}

	sortTallies(s.Refusals)
	slices.SortFunc(s.OverLimits, func(a, b LimitCount) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(s.ByMethod, func(a, b MethodCount) int {
		return cmp.Or(cmp.Compare(a.Method, b.Method), cmp.Compare(a.Outcome, b.Outcome))
	})
	return s
}
