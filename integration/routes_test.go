package integration

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

func TestOnlyTheEndpointIsForwarded(t *testing.T) {
	t.Parallel()
	g, up := start(t, testbed.AsJSON)
	for path, says := range map[string]string{
		"/.well-known/oauth-authorization-server/mcp": "does not use OAuth",
		"/.well-known/oauth-protected-resource":       "does not use OAuth",
		"/mcp/.well-known/openid-configuration":       "does not use OAuth",
		"/register":                                   "does not use OAuth",
		"/sse":                                        "Streamable HTTP to " + g.URL,
		"/team/sse":                                   "Streamable HTTP to " + g.URL,
		"/mcp/server-card":                            "no server card",
		"/messages?s=1":                               g.URL,
		"/MCP":                                        g.URL,
		"//mcp":                                       g.URL,
		"/mcp/x/..":                                   g.URL,
		"/":                                           g.URL,
	} {
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			r := g.Do(t, method, path, echo)
			equal(t, method+" "+path, r.Status, http.StatusNotFound)
			contains(t, r.Body, `{"error":"not_found","error_description":"`, says)
		}
	}
	equal(t, "requests upstream", len(up.Seen("")), 0)
	served(t, g.Do(t, http.MethodPost, "/mcp/?tenant=1", echo))
	equal(t, "the upstream's URL", up.Calls()[0].Request.RequestURI, "/mcp?tenant=1")
}

func TestMethods(t *testing.T) {
	t.Parallel()
	g, up := start(t, testbed.AsEvents, "path /mcp /", "docs https://example.com/setup")
	listen(t, g)
	g.Do(t, http.MethodDelete, "/mcp", "")
	equal(t, "GET and DELETE upstream", len(up.Seen("")), 2)
	for request, want := range map[string]string{
		"HEAD /mcp":    "405 POST, GET, DELETE, OPTIONS",
		"PUT /":        "405 GET, HEAD, POST, DELETE, OPTIONS",
		"POST /health": "405 GET, HEAD, OPTIONS",
		"HEAD /":       "308 ",
		"HEAD /health": "200 ",
		"OPTIONS /any": "204 ",
	} {
		method, path, _ := strings.Cut(request, " ")
		r := g.Do(t, method, path, "")
		equal(t, request, fmt.Sprint(r.Status, " ", r.Header.Get("Allow")), want)
		equal(t, request+" Cache-Control", r.Header.Get("Cache-Control"), "no-store")
	}
}

func TestAWrongHostIsRefusedWhereverThereIsAnAnswer(t *testing.T) {
	t.Parallel()
	g, _ := start(t, testbed.AsJSON, "hosts MCP.example.com *.pages.example", "docs https://example.com")
	for _, host := range []string{"mcp.EXAMPLE.com:8443", "mcp.example.com.", "a.pages.example"} {
		served(t, g.Post(t, echo, "Host: "+host))
	}
	for _, host := range []string{"localhost", "pages.example", "a.b.pages.example", "mcp.example.com.evil.example"} {
		refused(t, g.Post(t, echo, "Host: "+host), 403, -32000)
	}
	for request, want := range map[string]int{"GET /health": 403, "GET /robots.txt": 403, "GET /": 403, "OPTIONS /mcp": 403, "GET /sse": 404, "PUT /health": 405} {
		method, path, _ := strings.Cut(request, " ")
		equal(t, request, g.Do(t, method, path, "", "Host: evil.example").Status, want)
	}
}

func TestTheSitesOwnNamesAreAllowedByDefault(t *testing.T) {
	t.Parallel()
	up, g := testbed.StartUpstream(t, testbed.AsJSON), testbed.NewGateway(t)
	port := testbed.Port(g.Address)
	g.WriteCaddyfile(t, fmt.Sprintf("%shttp://mcp.example.com:%s, :%s {\n\tmcp_gateway %s\n}\n", testbed.GlobalOptions, port, port, up.Address))
	g.Restart(t)
	for _, host := range []string{"mcp.example.com", "localhost:1", "[::1]", "192.0.2.1"} {
		served(t, g.Post(t, echo, "Host: "+host))
	}
	refused(t, g.Post(t, echo, "Host: other.example"), 403, -32000)
}

func TestJSONConfig(t *testing.T) {
	t.Parallel()
	up, g := testbed.StartUpstream(t, testbed.AsJSON), testbed.NewGateway(t)
	testbed.WriteFile(t, filepath.Join(g.Dir, "caddy.json"), fmt.Sprintf(`{"apps":{"http":{"servers":{"s":{
		"listen":[%q], "automatic_https":{"disable":true},
		"routes":[{"match":[{"host":["mcp.example.com"]}],
			"handle":[{"handler":"mcp_gateway","upstreams":[%q],"limits":[{"name":"requests","rate":"1/1m"}]}]}]}}}}}`, g.Address, up.Address))
	testbed.Start(t, g.Command(t, "run", "--config", "caddy.json"), g.Address)
	statuses(t, g, echo, []int{200, 429}, "Host: mcp.example.com")
}

func TestBesideAWebsite(t *testing.T) {
	t.Parallel()
	up := testbed.StartUpstream(t, testbed.AsJSON)
	site := testbed.StartUpstream(t, func(x *testbed.Exchange) { x.WriteHeader(http.StatusTeapot) })
	g := testbed.StartSite(t, testbed.Directive(up.Address, "other_paths next")+"\nreverse_proxy "+site.Address)
	served(t, g.Post(t, echo))
	for path, want := range map[string]int{
		"/": 418, "/health": 418, "/robots.txt": 418, "/register": 418, "/mcpx": 418, "/.well-known/security.txt": 418,
		"/mcp/x": 404, "/MCP": 404, "//mcp": 404, "/a/../mcp": 404, "/mcp;a": 404, "/.well-known/openid-configuration": 404,
	} {
		equal(t, path, g.Do(t, http.MethodPost, path, echo).Status, want)
	}
}

func TestServerCard(t *testing.T) {
	t.Parallel()
	const card = `{"$schema":"https://static.modelcontextprotocol.io/schemas/v1/server-card.schema.json","name":"com.example/a","version":"1","description":"é"}`
	dir := t.TempDir()
	g, _ := start(t, testbed.AsJSON, fmt.Sprintf("server_card %s { as application/vnd.example %s }",
		testbed.WriteFile(t, filepath.Join(dir, "card.json"), "\uFEFF"+card), testbed.WriteFile(t, filepath.Join(dir, "card.bin"), "\x00")))
	r := g.Do(t, http.MethodGet, "/.well-known/mcp/server-card.json", "", "Accept: */*, application/vnd.example;q=0", "Origin: https://any.example")
	equal(t, "the card", r.Body, card)
	equal(t, "CORS", r.Header.Get("Access-Control-Allow-Origin"), "*")
	known := "If-None-Match: W/" + r.Header.Get("ETag")
	equal(t, "a known card", g.Do(t, http.MethodGet, "/mcp/server-card", "", known).Status, http.StatusNotModified)
	equal(t, "the other form", g.Do(t, http.MethodGet, "/mcp/server-card", "", known, "Accept: Application/Vnd.Example").Body, "\x00")
}

func TestOrigins(t *testing.T) {
	t.Parallel()
	g, _ := start(t, testbed.AsJSON, "hosts mcp.example.com *", "origins self chrome-extension://aaaabbbb https://App.example:443/")
	for pair, want := range map[string]int{
		"mcp.example.com https://mcp.example.com":           200,
		"mcp.example.com:8080 http://mcp.example.com:8080":  200,
		"mcp.example.com:8080 http://mcp.example.com:8081":  403,
		"mcp.example.com https://mcp.example.com:8443":      403,
		"rebound.example http://rebound.example":            403,
		"any.example https://app.example":                   200,
		"any.example chrome-extension://aaaabbbb":           200,
		"any.example chrome-extension://ccccdddd":           403,
		"any.example https://app.example/":                  403,
		"any.example https://app.example@evil.example":      403,
		"mcp.example.com http://localhost":                  403,
		"mcp.example.com https://mcp.example.com.evil.test": 403,
	} {
		host, origin, _ := strings.Cut(pair, " ")
		r := g.Post(t, echo, "Host: "+host, "Origin: "+origin)
		if equal(t, pair, r.Status, want); want == http.StatusForbidden {
			contains(t, r.Body, "origins")
			equal(t, "CORS for "+pair, r.Header.Get("Access-Control-Allow-Origin"), "")
		}
	}
}

func TestCORSIsOursAloneAndCoversRefusals(t *testing.T) {
	eachForwarder(t, func(t *testing.T, start starter) {
		g, _ := start(t, func(x *testbed.Exchange) {
			x.Header().Set("Access-Control-Allow-Origin", "*")
			x.Header().Set("Access-Control-Allow-Credentials", "true")
			testbed.AsJSON(x)
		}, "limit requests 1/1m")
		const origin = "http://localhost:6274"
		for _, status := range []int{200, 429} {
			r := g.Post(t, testbed.Hello, "Origin: "+origin)
			equal(t, "status", r.Status, status)
			equal(t, "origins", fmt.Sprint(r.Header.Values("Access-Control-Allow-Origin"), r.Header.Values("Access-Control-Allow-Credentials")), "["+origin+"] []")
			contains(t, r.Header.Get("Access-Control-Expose-Headers"), "Mcp-Session-Id", "Retry-After", "WWW-Authenticate", "RateLimit-Remaining")
		}
		r := g.Do(t, http.MethodOptions, "/mcp", "", "Origin: "+origin, "Access-Control-Request-Headers: mcp-param-region, <b>")
		contains(t, r.Header.Get("Access-Control-Allow-Headers"), "Authorization", "mcp-param-region")
		lacks(t, r.Header.Get("Access-Control-Allow-Headers"), "<b>")
		equal(t, "a foreign preflight", g.Do(t, http.MethodOptions, "/mcp", "", "Origin: https://evil.example").Status, 403)
	})
}
