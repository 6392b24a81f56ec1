package gateway

import (
	"encoding/json"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpgate/mcpgate/config"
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
