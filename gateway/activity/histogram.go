package activity

import "time"

const ms = time.Millisecond

// Bounds are the upper ends of a histogram's buckets, but for the last, which has none.
var Bounds = [...]time.Duration{
	ms / 4, ms / 2, ms, 5 * ms / 2, 5 * ms, 10 * ms, 25 * ms, 50 * ms, 100 * ms, 250 * ms, 500 * ms,
	1000 * ms, 2500 * ms, 5000 * ms, 10_000 * ms, 30_000 * ms, 60_000 * ms, 300_000 * ms,
}

// Histogram counts durations by [Bounds].
type Histogram struct {
	Counts [len(Bounds) + 1]uint64
	Sum    time.Duration
}

func (h *Histogram) add(d time.Duration) {
	i := 0
	for i < len(Bounds) && d > Bounds[i] {
		i++
	}
	h.Counts[i]++
	h.Sum += d
}

// Latency is in milliseconds, estimated from a histogram. It is zero without calls.
type Latency struct {
	P50 float64 `json:"p50_ms"`
	P95 float64 `json:"p95_ms"`
	P99 float64 `json:"p99_ms"`
}

func (h *Histogram) latency() Latency {
	return Latency{P50: h.quantile(0.5), P95: h.quantile(0.95), P99: h.quantile(0.99)}
}

// quantile takes the durations within a bucket to be evenly spread.
func (h *Histogram) quantile(q float64) float64 {
	var total uint64
	for _, n := range h.Counts {
		total += n
	}
	rank, lower := q*float64(total), time.Duration(0)
	for i, upper := range Bounds {
		n := float64(h.Counts[i])
		if rank <= n {
			return (float64(lower) + float64(upper-lower)*rank/max(n, 1)) / float64(ms)
		}
		rank, lower = rank-n, upper
	}
	return float64(lower / ms)
}
