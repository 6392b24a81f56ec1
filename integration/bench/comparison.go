package main

import (
	"fmt"
	"slices"
	"time"
)

// comparison is the ratio between what the subject and a baseline cost.
type comparison struct {
	measure  measure
	baseline system
	target   target
}

// measure is a cost in microseconds, so less is better.
type measure struct {
	name string
	cost func(sample) float64
}

var (
	proxyCPU      = measure{"Proxy CPU", func(s sample) float64 { return s.perCall(s.proxyCPU) }}
	redisCPU      = measure{"Redis CPU", func(s sample) float64 { return s.perCall(s.redisCPU) }}
	totalCPU      = measure{"Proxy and Redis CPU", func(s sample) float64 { return s.perCall(s.proxyCPU + s.redisCPU) }}
	medianLatency = measure{"p50", func(s sample) float64 { return microseconds(s.Percentile(50)) }}
)

func (s sample) perCall(total time.Duration) float64 { return microseconds(total) / float64(s.Calls()) }

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// target is the most that the subject may cost, as a multiple of the baseline.
type target float64

const noTarget target = 0

func timesLess(n float64) target { return target(1 / n) }

func within(n float64) target { return target(n) }

// judge words the target, and says whether a ratio of costs meets it.
func (most target) judge(ratio float64) (goal, outcome string) {
	switch {
	case most == noTarget:
		return "", ""
	case most < 1:
		goal = fmt.Sprintf("%.3gx less", 1/most)
	case most == 1:
		goal = "no more"
	default:
		goal = fmt.Sprintf("within %.3gx", most)
	}
	return goal, verdict(ratio <= float64(most))
}

var ratioColumns = columns{"Scenario", "Cost", "Beside", "mcpgate takes:", "Best and worst round:", "Target:", "Verdict"}

// tabulate judges the median of the rounds' ratios. Their spread shows whether
// the machine was quiet enough for that verdict.
func (c comparison) tabulate(t *trial, ours, theirs []sample) {
	ratios := make([]float64, len(ours))
	for round := range ratios {
		ratios[round] = c.measure.cost(ours[round]) / c.measure.cost(theirs[round])
	}
	ratio, best, worst := median(ratios, func(r float64) float64 { return r }), slices.Min(ratios), slices.Max(ratios)
	takes, spread := fmt.Sprintf("%.2fx as much", ratio), fmt.Sprintf("%.2f, %.2f", best, worst)
	if ratio < 1 {
		takes, spread = fmt.Sprintf("%.2fx less", 1/ratio), fmt.Sprintf("%.2f, %.2f", 1/best, 1/worst)
	}
	goal, outcome := c.target.judge(ratio)
	t.report.add(ratioColumns, t.scenario, c.measure.name, c.baseline.String(), takes, spread, goal, outcome)
}
