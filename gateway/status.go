package gateway

import (
	"time"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway/activity"
	"github.com/mcpgate/mcpgate/gateway/upstream"
)

// Status is how one instance of a gateway stands. It holds no secret.
type Status struct {
	Name      string            `json:"name"`
	Version   string            `json:"version"`
	Switch    SwitchStatus      `json:"switch"`
	Upstreams []upstream.Health `json:"upstreams"`
	// Redis is nil without one.
	Redis *RedisStatus `json:"redis"`
	// Streams counts open event streams, and Counters the counts held in memory.
	Streams  int `json:"streams"`
	Counters int `json:"counters"`
	activity.Summary
}

// SwitchStatus is the kill switch.
type SwitchStatus struct {
	Off bool `json:"off"`
	// InConfig says that "mcp on" cannot lift it.
	InConfig   bool            `json:"in_config,omitempty"`
	RetryAfter config.Duration `json:"retry_after,omitempty"`
}

// RedisStatus is the connection to Redis.
type RedisStatus struct {
	Mode config.RedisMode `json:"mode"`
	Up   bool             `json:"up"`
}

// Status reports on this instance.
func (g *Gateway) Status() Status {
	s := Status{
		Name: g.cfg.Name, Version: Version(), Upstreams: g.upstream.Health(),
		Streams: len(g.state.streams.list()), Counters: g.state.counts.Len(),
		Summary: g.state.activity.Summary(time.Now()),
	}
	if wait, off := g.switchedOff(); off {
		s.Switch = SwitchStatus{Off: true, InConfig: g.cfg.SwitchedOff != nil, RetryAfter: wait}
	}
	if g.redis != nil {
		s.Redis = &RedisStatus{Mode: g.cfg.Redis.Mode, Up: g.redis.Up()}
	}
	return s
}
