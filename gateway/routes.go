package gateway

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/config"
)

// routes picks the steps for a request. Only what is recognised exactly is
// forwarded, so that no other spelling of a path can go round the checks.
type routes struct {
	cfg *config.Gateway
	// endpoints and the keys of fixed have no final slash, so the root is "".
	endpoints []string
	fixed     map[string][]step
}

const protectedResource = "/.well-known/oauth-protected-resource"

var discoveryPaths = []string{protectedResource, "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"}

var (
	preflight    = []step{(*call).checkBurst, (*call).checkHost, (*call).checkOrigin, (*call).answerPreflight}
	docsRedirect = []step{(*call).checkBurst, (*call).checkHost, (*call).redirectToDocs}
	metadata     = page((*call).answerResourceMetadata)
	noOAuth      = missing((*call).explainNoOAuth)
	retiredSSE   = missing((*call).explainRetiredSSE)
	unknownPath  = missing((*call).explainUnknownPath)
)

// page is a route that is only read.
func page(answer step) []step {
	return []step{(*call).checkBurst, (*call).checkReadOnly, (*call).checkHost, answer}
}

func missing(explain step) []step { return []step{(*call).checkBurst, explain} }

func newRoutes(cfg *config.Gateway) (routes, error) {
	rs := routes{cfg: cfg, fixed: map[string][]step{}}
	for _, p := range cfg.Paths {
		rs.endpoints = append(rs.endpoints, strings.TrimSuffix(p, "/"))
	}
	health, err := newHealth(cfg.Health)
	if err != nil {
		return routes{}, err
	}
	card, err := newServerCard(cfg.ServerCard)
	if err != nil {
		return routes{}, err
	}
	limitsPage, err := newLimitsPage(cfg)
	if err != nil {
		return routes{}, err
	}

	bases := rs.endpoints
	if cfg.OtherPaths == config.OtherPathsRefuse {
		bases = append(slices.Clone(bases), "/mcp") // where clients look first
		rs.fixed["/health"] = []step{(*call).checkReadOnly, (*call).checkHost, health}
		rs.fixed["/robots.txt"] = page(newRobots(rs.endpoints))
		rs.fixed["/register"] = noOAuth
	}
	rs.fixed["/.well-known/mcp/server-card.json"] = card
	for _, base := range bases {
		rs.fixed[base+"/server-card"] = card
		rs.fixed[base+"/limits"] = limitsPage
		rs.fixed[base+"/sse"] = retiredSSE
	}
	return rs, nil
}

func (rs *routes) find(r *http.Request) []step {
	p := strings.TrimSuffix(r.URL.Path, "/")
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	isEndpoint := slices.Contains(rs.endpoints, p)
	switch {
	case r.Method == http.MethodOptions && p == "/health":
		return preflight[1:] // never limited
	case r.Method == http.MethodOptions:
		return preflight
	case p == "" && reads && rs.cfg.Docs != "" && (!isEndpoint || !parseAccept(r.Header).namesEvents):
		return docsRedirect
	case isEndpoint:
		return endpoint
	case rs.forwardsOAuth(p):
		return oauthRoute(rs.discovery(p) != "")
	case rs.fixed[p] != nil:
		return rs.fixed[p]
	case rs.describedEndpoint(p) != "":
		return metadata
	case rs.discovery(p) != "":
		return noOAuth
	case strings.HasSuffix(p, "/sse"):
		return retiredSSE
	}
	return unknownPath
}

// discovery returns a path that OAuth clients probe, without the endpoint that
// it may lie under. For any other path it returns "".
func (rs *routes) discovery(p string) string {
	i := strings.Index(p, "/.well-known/")
	if i < 0 || i > 0 && !slices.Contains(rs.endpoints, p[:i]) ||
		!slices.ContainsFunc(discoveryPaths, func(known string) bool { return isWithin(p[i:], known) }) {
		return ""
	}
	return p[i:]
}

// Owns reports whether a path is the gateway's to answer, and not the rest of
// the site's. It reads the path as loosely as a later handler or server might.
func (g *Gateway) Owns(requestPath string) bool {
	rs := &g.routes
	if g.cfg.OtherPaths == config.OtherPathsRefuse {
		return true
	}
	exact := strings.TrimSuffix(requestPath, "/")
	loose := strings.TrimSuffix(path.Clean("/"+strings.ToLower(strings.ReplaceAll(requestPath, `\`, "/"))), "/")
	loose, _, _ = strings.Cut(loose, ";")
	for _, e := range rs.endpoints {
		if loose == e || e != "" && (isWithin(loose, strings.ToLower(e)) || isWithin(exact, e)) {
			return true
		}
	}
	return rs.fixed[exact] != nil || rs.discovery(exact) != "" || rs.forwardsOAuth(exact)
}

func isWithin(p, base string) bool {
	rest, ok := strings.CutPrefix(p, base)
	return ok && (rest == "" || rest[0] == '/')
}

func (c *call) checkReadOnly() *refusal {
	if c.r.Method == http.MethodGet || c.r.Method == http.MethodHead {
		return nil
	}
	return refuseMethod(c.r.Method, "GET, HEAD, OPTIONS", "")
}

func (c *call) checkMethod() *refusal {
	cfg := &c.g.cfg
	if slices.Contains(cfg.HTTPMethods, c.r.Method) {
		return nil
	}
	var allow []string
	if c.r.URL.Path == "/" && cfg.Docs != "" && c.r.Method != http.MethodGet && c.r.Method != http.MethodHead {
		allow = []string{http.MethodGet, http.MethodHead}
	}
	for _, method := range cfg.HTTPMethods {
		if !slices.Contains(allow, method) {
			allow = append(allow, method)
		}
	}
	return refuseMethod(c.r.Method, strings.Join(append(allow, http.MethodOptions), ", "), cfg.Docs)
}

func (c *call) explainUnknownPath() *refusal {
	return notFound.because("There is nothing at this path. The MCP endpoint is " + c.endpointURL())
}

func (c *call) explainRetiredSSE() *refusal {
	return notFound.because("The HTTP+SSE transport is retired. Connect with Streamable HTTP to " + c.endpointURL())
}

// endpointURL is the first endpoint. It is only a path if the Host is not
// ours, since a 404 is sent whatever the Host.
func (c *call) endpointURL() string {
	if c.checkHost() != nil {
		return c.g.cfg.Paths[0]
	}
	return c.publicBase() + c.g.cfg.Paths[0]
}

// publicBase is the URL that our paths lie under, as the client called it.
func (c *call) publicBase() string {
	return c.scheme() + "://" + c.r.Host + (&url.URL{Path: c.g.mount(c.r)}).EscapedPath()
}

func (c *call) scheme() string {
	secure := c.r.TLS != nil
	if said := c.r.Header["X-Forwarded-Proto"]; c.peer.Proxied && len(said) > 0 {
		nearest, _, _ := strings.Cut(said[0], ",")
		secure = strings.EqualFold(strings.TrimSpace(nearest), "https")
	}
	if secure {
		return "https"
	}
	return "http"
}
