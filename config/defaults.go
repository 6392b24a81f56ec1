package config

import (
	"cmp"
	"net/http"
	"slices"
	"time"
)

// Defaults that other packages name too.
const (
	DefaultName    = "default"
	DefaultOffWait = Duration(time.Hour)
)

// DefaultRequests is the rate of the limit that always exists.
var DefaultRequests = Rate{Count: 600, Window: time.Minute}

// WithDefaults returns a copy of g with every unset value filled in, and the
// requests limit first among the limits.
func (g Gateway) WithDefaults() Gateway {
	g.Name = cmp.Or(g.Name, DefaultName)
	g.Paths = orList(g.Paths, "/mcp")
	g.OtherPaths = cmp.Or(g.OtherPaths, OtherPathsRefuse)
	g.Origins = orList(g.Origins, OriginSelf, OriginLoopback)
	g.HTTPMethods = orList(g.HTTPMethods, http.MethodPost, http.MethodGet, http.MethodDelete)
	g.Accept = cmp.Or(g.Accept, AcceptRepair)
	g.MaxBody = cmp.Or(g.MaxBody, 4<<20)
	g.MaxBatch = cmp.Or(g.MaxBatch, 16)
	g.MaxOpen.Count = cmp.Or(g.MaxOpen.Count, 1000)
	g.Burst.Rate = cmp.Or(g.Burst.Rate, Rate{Count: 200, Window: time.Second})
	g.Limits = limitsWithDefaults(g.Limits)
	g.MaxResult.Advice = cmp.Or(g.MaxResult.Advice, "Ask for less, such as fewer items or a narrower query.")
	g.UpstreamDown = cmp.Or(g.UpstreamDown, UpstreamDownError)

	if g.Redis = clone(g.Redis); g.Redis != nil {
		g.Redis.Mode = cmp.Or(g.Redis.Mode, RedisStandalone)
		g.Redis.Timeout = cmp.Or(g.Redis.Timeout, Duration(100*time.Millisecond))
		g.Redis.WhenDown = cmp.Or(g.Redis.WhenDown, WhenDownLocal)
	}
	if g.Keys = clone(g.Keys); g.Keys != nil {
		g.Keys.Cache = cmp.Or(g.Keys.Cache, new(Duration(time.Minute)))
	}
	if g.SwitchedOff = clone(g.SwitchedOff); g.SwitchedOff != nil {
		g.SwitchedOff.RetryAfter = cmp.Or(g.SwitchedOff.RetryAfter, DefaultOffWait)
	}
	return g
}

func limitsWithDefaults(written []Limit) []Limit {
	limits := []Limit{{Name: RequestsLimit}}
	for _, l := range written {
		if l.Name == RequestsLimit {
			limits[0] = l
		} else {
			limits = append(limits, l)
		}
	}
	limits[0].Rate = cmp.Or(limits[0].Rate, DefaultRequests)
	for i := range limits {
		l := &limits[i]
		l.Per = cmp.Or(l.Per, PerCaller)
		if len(l.Tools) > 0 {
			l.Over = cmp.Or(l.Over, OverToolError)
		}
		l.Over = cmp.Or(l.Over, OverRefuse)
	}
	return limits
}

func orList(written []string, fallback ...string) []string {
	if len(written) == 0 {
		return fallback
	}
	return slices.Clone(written)
}

func clone[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}
