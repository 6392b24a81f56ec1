package gateway

import (
	"bytes"
	"encoding/json"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway/message"
)

func (g *Gateway) verifiesTokens() bool { return g.cfg.OAuth != nil && !g.cfg.OAuth.Upstream }

// explainNoOAuth is what a user sees when a client, sent a 401, tries to register.
func (c *call) explainNoOAuth() *refusal {
	switch {
	case c.g.verifiesTokens():
		return notFound.because("This server is not an authorization server. " + c.howToSignIn())
	case c.g.auth != nil:
		return notFound.because("This server does not use OAuth. " + c.howToSignIn())
	}
	return notFound.because("This server does not use OAuth. Connect without signing in.")
}

// resource is the public URL of an endpoint.
func (c *call) resource(endpointPath string) string {
	if configured := c.g.cfg.OAuth.Resource; configured != "" {
		return configured
	}
	return c.publicBase() + strings.TrimSuffix(endpointPath, "/")
}

// audience is what a token must be issued for. The Host is the caller's to
// choose, so it counts only if the configuration or the socket vouches for it;
// otherwise a token for some other server on localhost would pass.
func (c *call) audience() string {
	switch {
	case !c.g.verifiesTokens():
		return ""
	case c.g.cfg.OAuth.Resource == "" && !c.isVouchedHost():
		c.g.hints.unknownResource(c)
		return ""
	}
	return c.resource(c.r.URL.Path)
}

func (c *call) isVouchedHost() bool {
	name, port := config.SplitHost(c.r.Host)
	address, err := netip.ParseAddr(name)
	if err != nil && name != "localhost" {
		return slices.Contains(c.g.hosts.names, name)
	}
	socket, ok := c.r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if !ok || port != strconv.Itoa(socket.Port) && (port != "" || socket.Port != 80 && socket.Port != 443) {
		return false
	}
	own := socket.AddrPort().Addr().Unmap()
	return address == own || name == "localhost" && own.IsLoopback()
}

// challenge is the WWW-Authenticate header, with an error code of RFC 6750 or none.
func (c *call) challenge(code string) string {
	var params []string
	if code != "" {
		params = append(params, `error="`+code+`"`)
	}
	if c.g.verifiesTokens() {
		if resource, err := url.Parse(c.resource(c.r.URL.Path)); err == nil {
			at := url.URL{Scheme: resource.Scheme, Host: resource.Host, Path: protectedResource + strings.TrimSuffix(resource.Path, "/")}
			if mount := c.g.mount(c.r); mount != "" { // outside which nothing reaches us
				at.Path = mount + protectedResource + strings.TrimSuffix(c.r.URL.Path, "/")
			}
			params = append(params, `resource_metadata="`+at.String()+`"`)
		}
		if scopes := c.g.cfg.OAuth.Scopes; len(scopes) > 0 {
			params = append(params, `scope="`+strings.Join(scopes, " ")+`"`)
		}
	}
	return strings.TrimSpace("Bearer " + strings.Join(params, ", "))
}

// describedEndpoint returns the endpoint whose RFC 9728 metadata is at p, or "".
func (rs *routes) describedEndpoint(p string) string {
	suffix, ok := strings.CutPrefix(rs.discovery(p), protectedResource)
	if !ok || rs.cfg.OAuth == nil || rs.cfg.OAuth.Upstream {
		return ""
	}
	if slices.Contains(rs.endpoints, suffix) {
		return suffix + "/"
	}
	if resource, err := url.Parse(rs.cfg.OAuth.Resource); suffix == "" || err == nil && suffix == strings.TrimSuffix(resource.Path, "/") {
		return rs.cfg.Paths[0]
	}
	return ""
}

func (c *call) answerResourceMetadata() *refusal {
	cfg := &c.g.cfg
	body, _ := json.Marshal(struct { // strings cannot fail
		Resource      string   `json:"resource"`
		Servers       []string `json:"authorization_servers"`
		Scopes        []string `json:"scopes_supported,omitempty"`
		Methods       []string `json:"bearer_methods_supported"`
		Documentation string   `json:"resource_documentation,omitempty"`
	}{
		c.resource(c.g.routes.describedEndpoint(strings.TrimSuffix(c.r.URL.Path, "/"))),
		[]string{cfg.OAuth.Issuer}, cfg.OAuth.Scopes, []string{"header"}, cfg.Docs,
	})
	c.respond(http.StatusOK, jsonContent, body)
	return nil
}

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
		return c.explainUnknownPath()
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
	if location, ok := reply.Redirect(); ok && reply.IsOwn(location) {
		return c.relayWhole(reply, nil) // its body may repeat the location, unchanged
	}
	return c.relayBytes(reply)
}

// isOAuthBody admits a form, or a JSON object that is plainly no JSON-RPC
// message, in UTF-8. What we cannot read, the upstream might.
func (c *call) isOAuthBody() bool {
	body := bytes.TrimSpace(c.bytes.Bytes)
	types := strings.ToLower(strings.Join(c.r.Header["Content-Type"], ";"))
	switch {
	case len(body) == 0:
		return true
	case c.r.Header["Content-Encoding"] != nil || strings.Count(types, "charset") != strings.Count(types, "charset=utf-8"):
		return false
	case body[0] == '{':
		return message.IsOtherJSON(body)
	}
	return utf8.Valid(body) && !looksLikeJSON(body) && bytes.IndexByte(body, 0) < 0
}
