package gateway

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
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

// upstreamWait is announced when the upstream cannot be reached.
const upstreamWait = 5

// forward answers an approved request, from the list cache or the upstream.
func (c *call) forward() *refusal {
	ctx, cancel := c.forwardContext()
	defer cancel()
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

// forwardContext ends when the client leaves, the call's timeout passes, or an idle stream is ended.
func (c *call) forwardContext() (context.Context, context.CancelFunc) {
	ctx, cancel := c.r.Context(), func() {}
	if c.isIdleStream() {
		ctx, cancel = context.WithCancel(ctx)
		c.watch(cancel)
	} else if timeout := c.timeout(); timeout > 0 {
		c.deadline = time.Now().Add(timeout)
		ctx, cancel = context.WithDeadline(ctx, c.deadline)
	}
	return ctx, cancel
}

// timeout is the longest that any message of the request may take, or zero for no bound.
func (c *call) timeout() (longest time.Duration) {
	rules := c.g.cfg.Timeouts
	for i := range c.body.Messages {
		m := &c.body.Messages[i]
		at := slices.IndexFunc(rules, func(t config.Timeout) bool { return m.Method == message.CallTool && t.Tools.Match(m.Target) })
		if at < 0 {
			at = slices.IndexFunc(rules, func(t config.Timeout) bool { return len(t.Tools) == 0 })
		}
		if at >= 0 {
			longest = max(longest, time.Duration(rules[at].After))
		} else if m.Kind == message.Request {
			return 0
		}
	}
	return longest
}

func (c *call) endpointRequest() *upstream.Request {
	delete(c.r.Header, "Cookie")
	if c.r.Header["Origin"] != nil {
		delete(c.r.Header, "Sec-Fetch-Site") // by which the upstream would overrule us on an origin
	}
	set := c.room.fields[:0]
	if c.r.Method != http.MethodPost {
		c.accepts = parseAccept(c.r.Header)
	}
	// Some servers match Accept by its text, so anything unusual is made usual.
	if c.r.Method == http.MethodPost || c.accepts.events && !c.accepts.namesEvents && c.g.cfg.Accept == config.AcceptRepair {
		set = append(set, upstream.Field{Name: "Accept", Value: acceptBoth})
	}
	if c.r.Header[message.HeaderSession] != nil {
		set = append(set, upstream.Field{Name: message.HeaderSession, Value: c.session.ID})
	}
	if id := c.identity; id != nil {
		set = append(set,
			upstream.Field{Name: "Authorization"},
			upstream.Field{Name: "X-Gateway-Key-Id", Value: id.ID},
			upstream.Field{Name: "X-Gateway-Account", Value: id.Account},
			upstream.Field{Name: "X-Gateway-Plan", Value: id.Plan})
	}
	limits, body := c.degrade()
	if limits != "" {
		set, c.outcome = append(set, upstream.Field{Name: "X-Gateway-Degraded", Value: limits}), degraded
	}

	request := c.newRequest(set)
	request.Replica = c.session.Replica
	if body != nil {
		request.Body = body
	}
	return request
}

// newRequest is the client's request, with only our word on who sent it.
func (c *call) newRequest(set []upstream.Field) *upstream.Request {
	set = append(set,
		upstream.Field{Name: "X-Forwarded-Proto", Value: c.scheme()},
		upstream.Field{Name: "X-Forwarded-Host", Value: c.r.Host})
	if c.peer.Address.IsValid() {
		set = append(set, upstream.Field{Name: "X-Forwarded-For", Value: c.peer.Address.String()})
	}
	for name := range c.r.Header {
		claimsAddress := !c.peer.Proxied && (name == "Forwarded" || name == "X-Real-Ip")
		if claimsAddress || strings.HasPrefix(name, "X-Gateway-") || strings.HasPrefix(name, "X-Forwarded-") && name != "X-Forwarded-Proto" {
			delete(c.r.Header, name)
		}
	}
	if c.r.Header["Origin"] != nil {
		set = append(set, upstream.Field{Name: "Origin"})
	}
	return &upstream.Request{Method: c.r.Method, Query: c.r.URL.RawQuery, Header: c.r.Header, Set: set, Body: c.bytes.Bytes, From: c.r}
}

// send returns the head of the upstream's reply, or a refusal, or neither if the client has left.
func (c *call) send(ctx context.Context, request *upstream.Request) (*upstream.Response, *refusal) {
	if c.outcome == "" {
		c.outcome = forwarded
	}
	reply, err := c.g.upstream.Send(ctx, request)
	request.Body = nil
	c.dropBody(err != nil || reply.HoldsRequest)
	if err != nil {
		return nil, c.refuseFailure(err, unreachable)
	}
	return reply, nil
}

// refuseFailure explains why an exchange with the upstream failed. It returns
// nil if the client has left.
func (c *call) refuseFailure(err error, otherwise *reason) *refusal {
	switch {
	case c.r.Context().Err() != nil:
		c.outcome = cancelled
		return nil
	case c.stream.endedBy() != nil:
		return c.stream.endedBy()
	case !c.deadline.IsZero() && !time.Now().Before(c.deadline):
		return timedOut.becausef("The server did not answer within %v; retry, or ask for less.", config.Duration(c.timeout()))
	case errors.Is(err, hold.ErrTooLarge):
		return badReply.becausef("The server's reply is larger than the %v that the gateway reads; ask for less.", config.Size(maxReply))
	case errors.Is(err, hold.ErrNoRoom):
		return refuseNoRoom()
	case errors.Is(err, errUnusable):
		return badReply.because("The server's reply could not be read; tell its operator.").after(err)
	case downAsToolError(&c.g.cfg) && slices.ContainsFunc(c.requests(), concernsTools):
		return toolsDown.because("The service is temporarily unreachable. Try again in a moment.").after(err)
	case otherwise == unreachable:
		return unreachable.because("The server behind this gateway is temporarily unreachable; retry in a few seconds.").wait(upstreamWait).after(err)
	}
	return badReply.because("The server broke off its reply; the call may or may not have run.").wait(upstreamWait).after(err)
}

func concernsTools(m *message.Message) bool {
	return m.Method == message.CallTool || m.Method == message.ListTools
}
