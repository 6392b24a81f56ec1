package gateway

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/mcpgate/mcpgate/gateway/activity"
)

// Collector gives Prometheus the status of each gateway that it returns, so
// the metrics, the status page and the command cannot disagree.
type Collector func() []*Gateway

var (
	callsMetric    = describe("calls_total", "Messages and other requests, by MCP method and outcome.", "method", "outcome")
	durationMetric = describe("call_duration_seconds", "Time from the arrival of an admitted call to the end of its reply.")
	overMetric     = describe("over_limit_total", "Requests that were over a limit, by what was done about it.", "limit", "action")
	streamsMetric  = describe("open_streams", "Event streams that are open.")
	countersMetric = describe("counters", "Counts that are held in memory.")
	offMetric      = describe("switched_off", "Whether the kill switch is thrown.")
	redisMetric    = describe("redis_up", "Whether Redis answered when it was last asked.")
	upstreamMetric = describe("upstream_up", "Whether the last request to an upstream was answered.", "upstream")
	inFlightMetric = describe("upstream_requests", "Requests and streams that are open to an upstream.", "upstream")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("caddy_mcp_gateway_"+name, help, append([]string{"gateway"}, labels...), nil)
}

// Describe implements [prometheus.Collector].
func (Collector) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{
		callsMetric, durationMetric, overMetric, streamsMetric, countersMetric, offMetric, redisMetric, upstreamMetric, inFlightMetric,
	} {
		out <- d
	}
}

// Collect implements [prometheus.Collector].
func (gateways Collector) Collect(out chan<- prometheus.Metric) {
	for _, g := range gateways() {
		s := g.Status()
		emit := func(d *prometheus.Desc, kind prometheus.ValueType, value float64, labels ...string) {
			out <- prometheus.MustNewConstMetric(d, kind, value, append([]string{s.Name}, labels...)...)
		}
		for _, c := range s.ByMethod {
			emit(callsMetric, prometheus.CounterValue, float64(c.Count), c.Method, c.Outcome)
		}
		for _, l := range s.OverLimits {
			emit(overMetric, prometheus.CounterValue, float64(l.Count), l.Name, l.Action)
		}
		for _, u := range s.Upstreams {
			emit(upstreamMetric, prometheus.GaugeValue, oneIf(u.Up), u.Address)
			emit(inFlightMetric, prometheus.GaugeValue, float64(u.Busy), u.Address)
		}
		if s.Redis != nil {
			emit(redisMetric, prometheus.GaugeValue, oneIf(s.Redis.Up))
		}
		emit(streamsMetric, prometheus.GaugeValue, float64(s.Streams))
		emit(countersMetric, prometheus.GaugeValue, float64(s.Counters))
		emit(offMetric, prometheus.GaugeValue, oneIf(s.Switch.Off))
		out <- histogram(s.Name, s.Durations)
	}
}

func histogram(gateway string, h activity.Histogram) prometheus.Metric {
	var count uint64
	buckets := map[float64]uint64{}
	for i, n := range h.Counts {
		if count += n; i < len(activity.Bounds) {
			buckets[activity.Bounds[i].Seconds()] = count
		}
	}
	return prometheus.MustNewConstHistogram(durationMetric, count, h.Sum.Seconds(), buckets, gateway)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
