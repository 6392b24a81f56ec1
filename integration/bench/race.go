package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"golang.org/x/sync/errgroup"
)

// race puts the same traffic through several systems. They take short turns,
// so that a drift in the machine's speed falls on all alike.
type race struct {
	traffic traffic
	subject gateway
	// against lists the ratios to report, and so the other systems that run.
	against []comparison
}

var raceColumns = columns{
	"Scenario", "System", "Proxy CPU, µs/call:", "Redis CPU, µs/call:", "Calls/s:", "p50, µs:", "p99, µs:", "RSS, MiB:", "Proxy core busy:",
}

func (r race) run(t *trial) {
	t.report.note("Costs per call are medians of %d rounds of %v.", t.rounds, t.duration)
	proxies := r.launch(t)
	if r.subject.knowsCallers {
		proxies[0].loadCalls(t, proxies[0].plan.Callers)
	}
	for _, p := range proxies {
		p.loadFor(t, t.duration/2)
	}
	samples := map[string][]sample{}
	for range t.rounds {
		for _, m := range round(t, proxies) {
			samples[m.p.system.String()] = append(samples[m.p.system.String()], m.read())
		}
	}
	if t.profile != "" {
		profile(t, proxies[0])
	}

	for _, p := range proxies {
		p.finish()
		tabulate(t, p, samples[p.system.String()])
	}
	for _, c := range r.against {
		if theirs, ran := samples[c.baseline.String()]; ran {
			c.tabulate(t, samples[r.subject.String()], theirs)
		}
	}
}

// turn is long beside a call, and short beside the swings of a shared machine.
const turn = 100 * time.Millisecond

func round(t *trial, proxies []*proxy) (meters []*meter) {
	for _, p := range proxies {
		meters = append(meters, p.meter(t))
	}
	for range t.duration / turn {
		for _, m := range meters {
			m.runFor(turn)
		}
	}
	return meters
}

// launch starts the subject, and then each baseline that is installed.
func (r race) launch(t *trial) []*proxy {
	s := newStage(t, r.traffic)
	proxies := []*proxy{launch(t, s, r.subject)}
	tried := map[string]bool{}
	for _, c := range r.against {
		if tried[c.baseline.String()] {
			continue
		}
		tried[c.baseline.String()] = true
		if err := attempt(func() { proxies = append(proxies, launch(t, s, c.baseline)) }); errors.Is(err, errSkipped) {
			t.report.note("%s: %v.", c.baseline, err)
		} else {
			check(err)
		}
	}
	return proxies
}

// tabulate ends a row with how busy the proxy's core was. Well under 100%, the
// calls per second are set by the rest of the machine, and only the CPU
// columns describe the proxy.
func tabulate(t *trial, p *proxy, samples []sample) {
	middle := func(value func(sample) float64) string { return figure(median(samples, value)) }
	redis := ""
	if p.redis != nil {
		redis = middle(redisCPU.cost)
	}
	t.report.add(raceColumns, t.scenario, p.system.String(),
		middle(proxyCPU.cost),
		redis,
		middle(func(s sample) float64 { return float64(s.Calls()) / s.Elapsed.Seconds() }),
		middle(medianLatency.cost),
		middle(func(s sample) float64 { return microseconds(s.Percentile(99)) }),
		middle(func(s sample) float64 { return float64(s.resident) / mebibyte }),
		fmt.Sprintf("%.0f%%", median(samples, func(s sample) float64 { return 100 * s.proxyCPU.Seconds() / s.Elapsed.Seconds() })),
	)
}

// profile has a round of its own, since profiling costs CPU.
func profile(t *trial, p *proxy) {
	seconds := int(math.Ceil(t.duration.Seconds()))
	var saving errgroup.Group
	saving.Go(func() error {
		data, err := p.admin(fmt.Sprint("/debug/pprof/profile?seconds=", seconds))
		if err != nil {
			return err
		}
		return os.WriteFile(t.profile, data, 0o644)
	})
	calls := p.loadFor(t, time.Duration(seconds)*time.Second).Calls()
	check(saving.Wait())
	t.report.note("%s is a profile of about %s calls.", t.profile, figure(float64(calls)))
}
