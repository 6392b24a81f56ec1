package gateway

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mcpgate/mcpgate/gateway/auth"
	"github.com/mcpgate/mcpgate/gateway/upstream"
)

// stream is an open reply that the switch, a revocation or a shutdown can end.
type stream struct {
	// idle streams only listen. The others carry a call, which a shutdown waits for.
	idle                 bool
	credential, audience string
	reply                *upstream.Response
	why                  atomic.Pointer[refusal]
}

func (s *stream) end(why *refusal) {
	if s.why.CompareAndSwap(nil, why) {
		s.reply.Abort()
	}
}

// endedBy is nil unless the gateway ended the stream. The stream may be nil.
func (s *stream) endedBy() *refusal {
	if s == nil {
		return nil
	}
	return s.why.Load()
}

// streams are the open ones of every configuration that has had a name.
type streams struct {
	mu       sync.Mutex
	open     map[*stream]struct{}
	draining bool
}

// watch counts the call among the open streams.
func (c *call) watch(reply *upstream.Response) {
	if c.stream != nil {
		return
	}
	c.stream = &stream{idle: c.isIdleStream(), credential: c.credential, reply: reply}
	if c.identity != nil {
		c.stream.audience = c.audience()
	}
	all := &c.g.state.streams
	all.mu.Lock()
	defer all.mu.Unlock()
	all.open[c.stream] = struct{}{}
	if all.draining && c.stream.idle {
		c.stream.end(refuseShutdown())
	}
}

func (all *streams) remove(s *stream) {
	if s == nil {
		return
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.open, s)
}

func (all *streams) list() []*stream {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.Collect(maps.Keys(all.open))
}

// drain ends the idle streams, and any that are opened later.
func (all *streams) drain() {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.draining = true
	for s := range all.open {
		if s.idle {
			s.end(refuseShutdown())
		}
	}
}

func refuseShutdown() *refusal {
	return shuttingDown.because("The gateway is restarting; connect again.").wait(1)
}

// endRevoked ends the streams whose callers this gateway would now refuse.
// They may have been admitted by an earlier configuration.
func (g *Gateway) endRevoked(ctx context.Context) {
	if g.auth == nil {
		return
	}
	// A lookup that takes longer goes on by itself, and the next round finds its verdict.
	ctx, cancel := context.WithTimeout(ctx, watchInterval/2)
	defer cancel()
	for _, s := range g.state.streams.list() {
		if s.credential == "" {
			if s.idle && !g.admitsAnonymous() {
				s.end(noCredential.because("This server now needs sign-in."))
			}
			continue
		}
		_, err := g.auth.Verify(ctx, s.credential, s.audience)
		if errors.Is(err, auth.ErrStranger) {
			_, err = g.auth.Ask(ctx, s.credential)
		}
		// A call may outlast its token, and an outage revokes nothing.
		if err == nil || !s.idle && errors.Is(err, auth.ErrExpired) {
			continue
		}
		if why := refuseVerdict(err); why.reason != unverifiable {
			s.end(why)
		}
	}
}
