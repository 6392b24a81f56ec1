package soak

import (
	"maps"
	"slices"
	"testing"
	"time"
)

// printFigures says how the requests of each kind ended.
func printFigures(t *testing.T, exchanges []exchange) {
	t.Helper()
	verdicts, longest := map[string]map[verdict]int{}, map[string]time.Duration{}
	for _, e := range exchanges {
		if verdicts[e.kind] == nil {
			verdicts[e.kind] = map[verdict]int{}
		}
		verdicts[e.kind][e.verdict]++
		longest[e.kind] = max(longest[e.kind], e.ended.Sub(e.sent))
	}
	for _, kind := range slices.Sorted(maps.Keys(verdicts)) {
		t.Logf("%-18s longest %-7v %v", kind, longest[kind].Round(time.Millisecond), verdicts[kind])
	}
}

func where(exchanges []exchange, holds func(exchange) bool) (chosen []exchange) {
	for _, e := range exchanges {
		if holds(e) {
			chosen = append(chosen, e)
		}
	}
	return chosen
}
