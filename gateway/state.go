package gateway

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/mcpgate/mcpgate/gateway/activity"
	"github.com/mcpgate/mcpgate/gateway/hold"
	"github.com/mcpgate/mcpgate/gateway/killswitch"
	"github.com/mcpgate/mcpgate/gateway/limit"
)

const (
	// watchInterval is how soon an instance follows the switch or a revocation.
	watchInterval = 500 * time.Millisecond
	sweepInterval = 10 * time.Second
)

// State is all that a gateway's name keeps across reloads.
type State struct {
	counts     *limit.Memory
	bodies     hold.Budget
	streams    streams
	sessions   *knownSessions
	killSwitch *killswitch.Switch
	activity   *activity.Activity
	serving    func() bool
	stop       context.CancelFunc

	mu sync.Mutex
	// gateways are oldest first. During a reload the newer may yet fail to
	// start, so the oldest is the one in force.
	gateways []*Gateway
}

// NewState starts the state of one name. Its switch is kept in the file at
// switchPath. Its background work waits while serving reports false.
func NewState(switchPath string, serving func() bool) (*State, error) {
	killSwitch, err := killswitch.Open(switchPath)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &State{
		counts:     limit.NewMemory(limit.DefaultCapacity),
		streams:    streams{open: map[*stream]struct{}{}},
		sessions:   newKnownSessions(),
		killSwitch: killSwitch,
		activity:   activity.New(time.Now()),
		serving:    serving,
		stop:       stop,
	}
	// Each has a loop of its own, so that none waits for another's slow store.
	go s.every(ctx, watchInterval, (*Gateway).followSwitch)
	go s.every(ctx, watchInterval, (*Gateway).endRevoked)
	go s.every(ctx, sweepInterval, func(*Gateway, context.Context) { s.counts.Sweep(time.Now()) })
	return s, nil
}

// Current returns the gateway in force, or nil.
func (s *State) Current() *Gateway {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.gateways) == 0 {
		return nil
	}
	return s.gateways[0]
}

// Drain ends the idle streams, which a server that shuts down would wait on for ever.
func (s *State) Drain() { s.streams.drain() }

// Close drains the state and stops its background work.
func (s *State) Close() {
	s.Drain()
	s.stop()
}

func (s *State) join(g *Gateway) {
	s.mu.Lock()
	s.gateways = append(s.gateways, g)
	first := len(s.gateways) == 1
	s.mu.Unlock()
	if first {
		g.learnSwitch()
	}
}

func (s *State) leave(g *Gateway) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gateways = slices.DeleteFunc(s.gateways, func(other *Gateway) bool { return other == g })
	if len(s.gateways) > 0 && s.gateways[0].redis != nil {
		s.gateways[0].redis.LogTo(s.gateways[0].log)
	}
}

func (s *State) every(ctx context.Context, interval time.Duration, do func(*Gateway, context.Context)) {
	tick := time.NewTicker(interval)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			if g := s.Current(); g != nil && s.serving() {
				do(g, ctx)
			}
		}
	}
}
