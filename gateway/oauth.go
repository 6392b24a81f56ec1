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

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway/message"
	"github.com/mcpgate/mcpgate/gateway/upstream"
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
	return c.publicOrigin() + strings.TrimSuffix(endpointPath, "/")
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
	body := bytes.TrimLeft(c.bytes.Bytes, "\uFEFF \t\r\n")
	if bytes.HasPrefix(body, []byte("[")) || message.Member(body, "jsonrpc") != nil || c.r.Header.Get("Content-Encoding") != "" {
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

	request := c.newRequest(nil)
	request.Path = (&url.URL{Path: c.r.URL.Path}).EscapedPath()
	reply, refusal := c.send(c.r.Context(), request)
	if refusal != nil || reply == nil {
		return refusal
	}
	defer reply.Close()
	return c.relayOAuth(reply)
}

func (c *call) relayOAuth(reply *upstream.Response) *refusal {
	if location, ok := reply.Redirect(); ok && reply.IsOwn(location) {
		location.Scheme, location.Host = c.scheme(), c.r.Host
		reply.Header.Set("Location", location.String())
		return c.relayWhole(reply, nil) // the body may repeat the old location
	}
	return c.relayBytes(reply)
}
