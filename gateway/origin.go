package gateway

import (
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway/message"
)

const (
	corsRequestHeaders = "Content-Type, Accept, Authorization, MCP-Protocol-Version, Mcp-Method, Mcp-Name, Mcp-Session-Id, Last-Event-ID"
	corsReplyHeaders   = "Mcp-Session-Id, MCP-Protocol-Version, WWW-Authenticate, Retry-After, RateLimit-Limit, RateLimit-Remaining, RateLimit-Reset"
)

// origins says which web pages may call.
type origins struct {
	self, loopback, https bool
	exact                 []config.Origin
}

func newOrigins(rules []string) origins {
	o := origins{
		self:     slices.Contains(rules, config.OriginSelf),
		loopback: slices.Contains(rules, config.OriginLoopback),
		https:    slices.Contains(rules, config.OriginHTTPS),
	}
	for _, rule := range rules {
		if origin, ok := config.ParseOrigin(strings.TrimSuffix(rule, "/")); ok {
			o.exact = append(o.exact, origin)
		}
	}
	return o
}

// allowedOrigin returns the request's Origin, if it has one that may call.
func (c *call) allowedOrigin() string {
	values := c.r.Header["Origin"]
	if len(values) != 1 {
		return ""
	}
	rules := &c.g.origins
	o, ok := config.ParseOrigin(values[0])
	if ok && (rules.https && o.Scheme == "https" ||
		rules.loopback && o.Scheme == "http" && (o.Host == "localhost" || o.Host == "127.0.0.1" || o.Host == "::1") ||
		rules.self && c.isSelf(o) ||
		slices.Contains(rules.exact, o)) {
		return values[0]
	}
	return ""
}

// isSelf reports whether an origin is the request's own host and port. Under
// "hosts *" that proves nothing, since a rebinding page sends its own as both.
func (c *call) isSelf(o config.Origin) bool {
	name, port := config.SplitHost(c.r.Host)
	switch {
	case strings.TrimSuffix(o.Host, ".") != name || !c.g.hosts.knows(name) || o.Scheme != "http" && o.Scheme != "https":
		return false
	case port != "":
		return o.Port == port
	case o.Scheme == "https":
		return o.Port == "443" // even on plain HTTP: a proxy in front may have ended TLS
	}
	return o.Port == "80" && c.scheme() == "http"
}

func (c *call) checkOrigin() *refusal {
	if values := c.r.Header["Origin"]; len(values) > 0 && c.origin == "" {
		return wrongOrigin.becausef("Origin %q may not call this server; its operator can list it under origins.", message.Clip(strings.Join(values, ", ")))
	}
	return nil
}

// setCORS lets an allowed page read the reply, refusals included.
func (c *call) setCORS(header http.Header) {
	if c.origin != "" {
		header.Set("Access-Control-Allow-Origin", c.origin)
		header.Set("Access-Control-Expose-Headers", corsReplyHeaders)
		header.Add("Vary", "Origin")
	}
}

// answerPreflight allows whichever headers were asked for: Mcp-Param-* has no
// wildcard in CORS, and the origin is what is trusted.
func (c *call) answerPreflight() *refusal {
	allowed := []string{corsRequestHeaders}
	for _, asked := range c.r.Header["Access-Control-Request-Headers"] {
		for name := range strings.SplitSeq(asked, ",") {
			if name = strings.TrimSpace(name); httpguts.ValidHeaderFieldName(name) {
				allowed = append(allowed, name)
			}
		}
	}
	header := c.w.Header()
	header.Set("Access-Control-Allow-Methods", strings.Join(c.g.cfg.HTTPMethods, ", ")+", OPTIONS")
	header.Set("Access-Control-Allow-Headers", strings.Join(allowed, ", "))
	header.Set("Access-Control-Max-Age", "600")
	c.writeHead(http.StatusNoContent, 0, noStore)
	return nil
}
