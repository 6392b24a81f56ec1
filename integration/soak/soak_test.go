package soak

import (
	"maps"
	"testing"
	"time"
)

func TestSoak(t *testing.T) {
	skipUnlessAsked(t)
	s := startStack(t)

	// A gateway begins once it has its catalogue and its connections to Redis.
	warmUp := startTraffic(t, s.gateways...)
	time.Sleep(3 * time.Second)
	warmUp()
	time.Sleep(5 * time.Second) // idle connections to the upstreams close
	starts := []resources{measure(t, s.gateways[0]), measure(t, s.gateways[1])}

	stop := startTraffic(t, s.gateways...)
	s.suffer(t, *duration)
	exchanges := stop()

	t.Logf("%d requests in %v, through %d reloads, %d restarts of Redis and %d kills of an upstream",
		len(exchanges), *duration, len(s.reloads), len(s.withoutRedis), len(s.withoutUpstream))
	runs := timesRun(t, s.upstreams...)
	verifyRunOnce(t, runs)
	verifyVerdicts(t, s, exchanges, runs)
	rateLimit.verify(t, exchanges, s.gateways, s.withoutRedis)
	slotLimit.verify(t, exchanges, s.gateways, s.withoutRedis)
	for i, g := range s.gateways {
		awaitReturn(t, g, starts[i])
	}
}

func verifyRunOnce(t *testing.T, runs map[string]int) {
	repeated := maps.Clone(runs)
	maps.DeleteFunc(repeated, func(_ string, times int) bool { return times == 1 })
	t.Logf("%d calls reached an upstream, %d of them twice", len(runs), len(repeated))
	if len(runs) == 0 || len(repeated) > 0 {
		t.Errorf("want calls run, and each once; these were repeated: %v", repeated)
	}
}

func verifyVerdicts(t *testing.T, s *stack, exchanges []exchange, runs map[string]int) {
	printFigures(t, exchanges)
	unexplained := where(exchanges, func(e exchange) bool { return !s.explains(e, runs[e.serial] > 0) })
	t.Logf("%d requests ended in a way that no fault explains", len(unexplained))
	for _, e := range unexplained[:min(len(unexplained), 10)] {
		t.Errorf("%s at %s: %s: %s", e.kind, e.sent.Format(time.StampMilli), e.verdict, e.detail)
	}
}

// explains reports whether an exchange ended as it may, given the faults around it.
func (s *stack) explains(e exchange, wasRun bool) bool {
	switch e.verdict {
	case served, left:
		return true
	case limited:
		return !wasRun && (e.kind == rateLimit.kind || e.kind == slotLimit.kind)
	case upstreamLost, sessionLost:
		return s.withoutUpstream.touch(e)
	case unheard: // Caddy closes idle connections at a reload, which a request may be about to use
		return !wasRun && s.reloads.touch(e)
	}
	return false
}
