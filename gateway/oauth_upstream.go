package gateway

import (
	"bytes"
	"cmp"
	"mime"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mcpgate/mcpgate/gateway/message"
)

// forwardsOAuth reports whether p is one of the upstream's own OAuth routes.
// It must be a path that no server could resolve to another.
func (rs *routes) forwardsOAuth(p string) bool {
	if rs.cfg.OAuth == nil || !rs.cfg.OAuth.Upstream || p != path.Clean(p) || strings.ContainsAny(p, `\%;`) {
		return false
	}
	return p == "/register" || p == "/authorize" || p == "/token" || rs.discovery(p) != "" ||
		slices.ContainsFunc(rs.cfg.OAuth.Paths, func(listed string) bool {
			prefix, wild := strings.CutSuffix(listed, "*")
			return p == strings.TrimSuffix(prefix, "/") || wild && strings.HasPrefix(p, prefix)
		})
}

func oauthRoute(readOnly bool) []step {
	if readOnly {
		return page((*call).forwardOAuth)
	}
	return []step{(*call).checkBurst, (*call).checkHost, (*call).checkDeclaredSize, (*call).forwardOAuth}
}

// forwardOAuth relays a sign-in step. Many servers answer MCP on every path,
// so nothing that could be taken for an MCP request may pass this way.
func (c *call) forwardOAuth() *refusal {
	if !c.takeOpenSlot(c.g.limits.open) {
		return refuseOpen()
	}
	c.readBytes()
	if refusal := c.checkActualSize(); refusal != nil {
		return refusal
	}
	if !c.isOAuthBody() {
		return wrongType.because("A sign-in route takes a form or a JSON object, in UTF-8 and not encoded, and never JSON-RPC.")
	}
	for name := range c.r.Header {
		if strings.HasPrefix(name, "Mcp-") {
			delete(c.r.Header, name)
		}
	}
	if a := parseAccept(c.r.Header); a.namesEvents || a.events && c.r.Method == http.MethodPost && mediaType(c.r.Header.Get("Content-Type")) == typeJSON {
		c.r.Header["Accept"] = jsonContent
	}

	request := c.newRequest()
	request.Path = (&url.URL{Path: c.r.URL.Path}).EscapedPath()
	reply, refusal := c.send(c.r.Context(), request)
	if refusal != nil || reply == nil {
		return refusal
	}
	defer reply.Close()
	if location, ok := reply.Redirect(); ok && reply.IsOwn(location.Host) {
		c.relayWhole(reply, nil) // its body may repeat the location, unchanged
		return nil
	}
	return c.relayBytes(reply)
}

// isOAuthBody admits a form, or a JSON object that is plainly no JSON-RPC
// message, in UTF-8. What we cannot read, the upstream might.
func (c *call) isOAuthBody() bool {
	body := bytes.TrimSpace(c.bytes.Bytes)
	_, params, err := mime.ParseMediaType(cmp.Or(strings.Join(c.r.Header["Content-Type"], ","), "text/plain"))
	readsAsASCII := slices.Contains([]string{"", "utf-8", "utf8", "us-ascii", "iso-8859-1"}, strings.ToLower(params["charset"]))
	switch {
	case len(body) == 0:
		return true
	case c.r.Header["Content-Encoding"] != nil || err != nil || !readsAsASCII:
		return false
	case body[0] == '{':
		return message.IsOtherJSON(body)
	}
	return utf8.Valid(body) && !message.LooksLikeJSON(body) && bytes.IndexByte(body, 0) < 0
}
