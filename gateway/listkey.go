package gateway

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/gateway/limit"
	"github.com/mcpgate/mcpgate/gateway/message"
)

// listKey holds all that a list may vary by. With the plan in it, an entry can
// be kept with its hidden tools already taken out.
type listKey struct {
	method, cursor, query, plan string
	// headers are those that may matter, the revision among them.
	headers string
	caller  limit.Subject
}

// listKeys has a key for each message, or is nil if the cache has no part in the request.
func (c *call) listKeys() []listKey {
	if c.g.lists == nil || !slices.ContainsFunc(c.requests(), isPlainList) {
		return nil
	}
	shared := listKey{query: c.r.URL.RawQuery, plan: c.caller.Plan}
	if c.identity != nil {
		shared.caller = c.identity.Caller
	}
	for _, name := range slices.Sorted(maps.Keys(c.r.Header)) {
		switch {
		case isImmaterial(name) || name == "Authorization" && c.identity != nil:
		case name != message.HeaderRevision && credentialHeader.MatchString(name):
			return nil
		default:
			shared.headers += name + ":" + strings.Join(c.r.Header[name], ",") + "\n"
		}
	}
	keys := make([]listKey, len(c.body.Messages))
	for i := range keys {
		if m := &c.body.Messages[i]; isPlainList(m) {
			keys[i] = shared
			keys[i].method, keys[i].cursor = m.Method, m.Cursor
		}
	}
	return keys
}

func isPlainList(m *message.Message) bool {
	return m.Kind == message.Request && message.IsList(m.Method) && !m.HasParams
}

// credentialHeader matches a session, and what looks like a credential for the upstream.
var credentialHeader = regexp.MustCompile(`(?i)auth|key|token|secret|credential|session|signature|jwt|oidc|passw`)

// isImmaterial reports whether a header says only how a request travelled. Any
// other may choose the list, as Accept-Language or a tenant's name can.
func isImmaterial(name string) bool {
	switch name {
	case "Accept", "Accept-Encoding", "Content-Type", "Content-Length", "Connection", "Cache-Control", "Pragma", "Priority",
		"User-Agent", "Referer", "Cookie", "Mcp-Method", "Via", "Forwarded", "X-Real-Ip", "X-Request-Id",
		"Traceparent", "Tracestate", "Baggage", "Sentry-Trace", "X-Amzn-Trace-Id", "X-Cloud-Trace-Context",
		"Cdn-Loop", "Cf-Ray", "Cf-Connecting-Ip", "Cf-Ipcountry", "Cf-Visitor":
		return true
	}
	return isWithheldFromProxy(name) || strings.HasPrefix(name, "Sec-")
}

// listKeyOf finds the list that an answer is to. If messages share its id,
// nobody can tell, and a caller could have one answer kept in another's place.
func (c *call) listKeyOf(id []byte) (key listKey, ok bool) {
	matches := 0
	for i := range c.cached.keys {
		if message.SameID(id, c.body.Messages[i].ID) {
			key, matches = c.cached.keys[i], matches+1
		}
	}
	return key, matches == 1 && key.method != ""
}
