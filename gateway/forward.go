package gateway

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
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

func (c *call) endpointRequest() *upstream.Request {
	delete(c.r.Header, "Cookie")
	if c.r.Header["Origin"] != nil {
		delete(c.r.Header, "Sec-Fetch-Site") // by which the upstream would overrule us on an origin
	}
	request := c.newRequest()
	set := request.Set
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

	request.Set, request.Replica, request.Listens = set, c.session.Replica, c.isIdleStream()
	if body != nil {
		request.Body = body
	}
	return request
}

// outgoing requests are reused as soon as they are sent, so that no stream holds one.
var outgoing = sync.Pool{New: func() any { return new(upstream.Request) }}

// newRequest is the client's request, with only our word on who sent it.
func (c *call) newRequest() *upstream.Request {
	request := outgoing.Get().(*upstream.Request)
	set := append(request.Set,
		upstream.Field{Name: "X-Forwarded-Proto", Value: c.scheme()},
		upstream.Field{Name: "X-Forwarded-Host", Value: c.r.Host})
	if c.peer.Address.IsValid() {
		set = append(set, upstream.Field{Name: "X-Forwarded-For", Value: c.peer.Address.String()})
	}
	withheld := isWithheld
	if c.peer.Proxied {
		withheld = isWithheldFromProxy
	}
	*request = upstream.Request{Method: c.r.Method, Query: c.r.URL.RawQuery, Header: c.r.Header, Withheld: withheld, Set: set, Body: c.bytes.Bytes, From: c.r}
	return request
}

// isWithheldFromProxy names the headers that no peer may pass on to the upstream.
func isWithheldFromProxy(name string) bool {
	return name == "Origin" || strings.HasPrefix(name, "X-Gateway-") || strings.HasPrefix(name, "X-Forwarded-")
}

// isWithheld adds those in which only a trusted proxy may name the client.
func isWithheld(name string) bool {
	return isWithheldFromProxy(name) || name == "Forwarded" || name == "X-Real-Ip"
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
		return noRoom.because("The gateway had no room for the server's reply, though the call may have run; ask for less.").wait(2)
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
