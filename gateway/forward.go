package gateway

import (
	"context"
	"slices"
	"time"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway/hold"
	"github.com/mcpgate/mcpgate/gateway/message"
	"github.com/mcpgate/mcpgate/gateway/upstream"
)

// Outcomes of a call that is not refused.
const (
	forwarded = "forwarded"
	degraded  = "degraded"
	fromCache = "cached"
	cancelled = "cancelled"
)

// forward answers an approved request, from the list cache or the upstream.
func (c *call) forward() *refusal {
	ctx := c.r.Context()
	if timeout := c.timeout(); timeout > 0 && !c.isIdleStream() {
		var cancel context.CancelFunc
		c.deadline = time.Now().Add(timeout)
		ctx, cancel = context.WithDeadline(ctx, c.deadline)
		defer cancel()
	}
	if c.answerFromCache(ctx) {
		return nil
	}
	defer c.cached.land()

	reply, refusal := c.send(ctx, c.endpointRequest())
	if reply == nil {
		return refusal
	}
	defer reply.Close()
	c.publishSession(reply)
	return c.relay(reply)
}

// timeout is the shortest of those that apply to the request's messages, or zero for none.
func (c *call) timeout() (shortest time.Duration) {
	rules, messages := c.g.cfg.Timeouts, c.messages()
	for i := range messages {
		m := &messages[i]
		at := slices.IndexFunc(rules, func(t config.Timeout) bool { return m.Method == message.CallTool && t.Tools.Match(m.Target) })
		if at < 0 {
			at = slices.IndexFunc(rules, func(t config.Timeout) bool { return len(t.Tools) == 0 })
		}
		if at >= 0 && (shortest == 0 || time.Duration(rules[at].After) < shortest) {
			shortest = time.Duration(rules[at].After)
		}
	}
	return shortest
}

// send returns the head of the upstream's reply, or a refusal, or neither if the client has left.
func (c *call) send(ctx context.Context, request *upstream.Request) (*upstream.Response, *refusal) {
	if c.outcome == "" {
		c.outcome = forwarded
	}
	reply := new(upstream.Response)
	if request.Listens { // a server need not send the head before the first event
		c.watch(reply)
	}
	err := c.g.upstream.Send(ctx, request, reply)
	*request = upstream.Request{Set: request.Set[:0]}
	outgoing.Put(request)
	c.bytesInUse = err != nil || reply.HoldsRequest
	if c.body.Copied() <= hold.Free { // or else the budget would lose sight of a huge id
		c.dropBody()
	}
	if err != nil {
		return nil, c.refuseFailure(err, unreachable)
	}
	return reply, nil
}
