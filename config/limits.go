package config

import (
	"encoding/json"
	"net/netip"
)

// MaxOpen bounds open requests and streams.
type MaxOpen struct {
	Count Count   `json:"count,omitempty"`
	From  []Range `json:"from,omitempty"`
}

// Burst bounds HTTP requests before their bodies are read.
type Burst struct {
	Rate Rate    `json:"rate,omitzero"`
	From []Range `json:"from,omitempty"`
}

// Range gives some addresses another count. The narrowest range wins.
type Range struct {
	CIDR  netip.Prefix `json:"cidr"`
	Count Count        `json:"count"`
}

// RequestsLimit names the limit that always exists.
const RequestsLimit = "requests"

// Limit counts messages over a sliding window, or while they are in flight.
type Limit struct {
	Name string `json:"name"`
	Rate Rate   `json:"rate,omitzero"`
	// Per says whose messages share a count. Default: caller.
	Per Per `json:"per,omitempty"`
	// Methods narrows the limit to these methods. Default: all.
	Methods Globs `json:"methods,omitempty"`
	// Tools narrows the limit to tools/call of these tools.
	Tools Globs `json:"tools,omitempty"`
	// Plans give keys on a plan another count, and win over From.
	Plans []PlanCount `json:"plans,omitempty"`
	From  []Range     `json:"from,omitempty"`
	// Over says what becomes of a message past the count. Default: tool_error
	// with Tools, else refuse.
	Over Over `json:"over,omitempty"`
	// Degrade is the argument that a degraded call is given.
	Degrade *Argument `json:"degrade,omitempty"`
	// RetryAfter is the least wait to announce.
	RetryAfter Duration `json:"retry_after,omitempty"`
}

// PlanCount is the count of a limit for keys on one plan.
type PlanCount struct {
	Plan  string `json:"plan"`
	Count Count  `json:"count"`
}

// Argument is one member of a tool call's arguments.
type Argument struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value"`
}

// Per is the choice of whose messages share a count.
type Per string

// The values of [Per].
const (
	PerCaller  Per = "caller"
	PerAddress Per = "address"
	PerAccount Per = "account"
	PerAll     Per = "all"
)

// Over is the choice of what becomes of a message past a limit.
type Over string

// The values of [Over].
const (
	OverRefuse    Over = "refuse"
	OverToolError Over = "tool_error"
	OverLog       Over = "log"
	OverDegrade   Over = "degrade"
)

// Refuses reports whether a message past the limit is kept from the upstream.
func (o Over) Refuses() bool { return o == OverRefuse || o == OverToolError }

// Redis says how to reach the store that instances share.
type Redis struct {
	// URL is a redis:// or rediss:// URL, and may hold a secret.
	URL string `json:"url"`
	// Mode is the kind of deployment behind URL. Default: standalone.
	Mode RedisMode `json:"mode,omitempty"`
	// Timeout is the longest that a call waits for Redis. Default: 100ms.
	Timeout Duration `json:"timeout,omitempty"`
	// WhenDown says what becomes of calls without Redis. Default: local.
	WhenDown WhenDown `json:"when_down,omitempty"`
}

// RedisMode is the choice of Redis deployment.
type RedisMode string

// The values of [RedisMode].
const (
	RedisStandalone RedisMode = "standalone"
	RedisSentinel   RedisMode = "sentinel"
	RedisCluster    RedisMode = "cluster"
)

// WhenDown is the choice of what becomes of calls while Redis does not answer.
type WhenDown string

// The values of [WhenDown].
const (
	WhenDownLocal  WhenDown = "local"
	WhenDownRefuse WhenDown = "refuse"
)
