package gateway

import (
	"net/http"
	"strings"
	"sync"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway/message"
	"github.com/mcpgate/mcpgate/gateway/upstream"
)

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
	set := request.Set
	set = append(set,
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
