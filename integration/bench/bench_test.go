package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestScenariosAreWellFormed(t *testing.T) {
	if size := len(smallCall().request); size != 153 {
		t.Errorf("the small call has %d bytes", size)
	}
	for _, build := range []func() exchange{smallCall, modernCall, batchOf(3), textCall(999), rowsCall(999), resultOf(999), listOf(12)} {
		if e := build(); !json.Valid([]byte(e.request)) || !json.Valid([]byte(e.answer)) || !strings.Contains(e.answer, lastWords) {
			t.Errorf("not a sound exchange: %s, %s", e.request, e.answer)
		}
	}
	named := map[string]bool{}
	for _, s := range suites["all"] {
		if named[s.name] {
			t.Errorf("two scenarios are named %s", s.name)
		}
		named[s.name] = true
		r, _ := s.experiment.(race)
		if slices.ContainsFunc(r.against, func(c comparison) bool { return c.baseline.String() == r.subject.String() }) {
			t.Errorf("%s would mix the samples of its subject and a baseline; give one a variant", s.name)
		}
	}
}

func TestTargets(t *testing.T) {
	for _, c := range []struct {
		target target
		ratio  float64
		want   string
	}{
		{timesLess(2), 0.5, "2x less: met"},
		{timesLess(3), 0.34, "3x less: missed"},
		{within(1), 1.01, "no more: missed"},
		{within(1.05), 1.04, "within 1.05x: met"},
		{noTarget, 9, ": "},
	} {
		if goal, outcome := c.target.judge(c.ratio); goal+": "+outcome != c.want {
			t.Errorf("a ratio of %v gave %q and %q, not %q", c.ratio, goal, outcome, c.want)
		}
	}
}

func TestReportIsMarkdown(t *testing.T) {
	same := func(n float64) float64 { return n }
	var r report
	r.add(columns{"System", "µs:"}, "odd", figure(median([]float64{9000, 1, 1234.5}, same)))
	r.add(columns{"System", "µs:"}, "even", figure(median([]float64{4, 1, 3, 2}, same)))
	const want = `
| System |    µs |
| ------ | ----: |
| odd    | 1,235 |
| even   |  2.50 |
`
	if got := r.String(); got != want {
		t.Errorf("got%swant%s", got, want)
	}
}

type experimentFunc func(*trial)

func (f experimentFunc) run(t *trial) { f(t) }

func TestTrialCleansUpAfterEndingEarly(t *testing.T) {
	var cleaned []int
	err := new(trial).conduct(scenario{experiment: experimentFunc(func(t *trial) {
		t.Cleanup(func() { cleaned = append(cleaned, 1) })
		t.Cleanup(func() { cleaned = append(cleaned, 2) })
		t.Skipf("a peer is missing")
	})})
	if !errors.Is(err, errSkipped) || fmt.Sprint(cleaned) != "[2 1]" {
		t.Errorf("got %v, and cleaned up %v", err, cleaned)
	}
}
