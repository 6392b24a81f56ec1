package deploy_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcpgate/mcpgate/gateway/demo"
	"github.com/mcpgate/mcpgate/integration/testbed"
)

var (
	list       = testbed.Request("tools/list")
	ping       = testbed.Request("ping")
	search     = testbed.Call("search", `"query":"ocean"`)
	outOfRange = testbed.Call("search", `"query":"ocean"`, `"limit":99`)
)

func echoOf(characters int) string {
	return testbed.Call("echo", `"text":"`+strings.Repeat("a", characters)+`"`)
}

func batchOf(n int, request string) string {
	return testbed.Batch(slices.Repeat([]string{request}, n)...)
}

// admitted posts body until it is refused, and returns how often it was not.
func admitted(t *testing.T, g *testbed.Gateway, atMost int, body string, headers ...string) (int, testbed.Reply) {
	t.Helper()
	for n := range atMost + 1 {
		if reply := g.Post(t, body, headers...); reply.Status != http.StatusOK {
			return n, reply
		}
	}
	t.Fatalf("more than %d were admitted", atMost)
	return 0, testbed.Reply{}
}

func TestRootCaddyfile(t *testing.T) {
	g := startShipped(t, ".", "MCP_UPSTREAM="+startDemo(t))
	expect(t, "a call", g.Post(t, hello), 200, "hello")
	expect(t, "a foreign Host", g.Post(t, hello, "Host: other.example"), 403, "Invalid Host")

	adapted := run(t, testbed.Root(), nil, testbed.Binary(t), "adapt")
	if !strings.Contains(adapted, `"listen":["127.0.0.1:8080"]`) || !strings.Contains(adapted, `"localhost:3000"`) {
		t.Errorf("the defaults are not local: %s", adapted)
	}
}

func TestPublicExample(t *testing.T) {
	const (
		dir     = "deploy/examples/public"
		host    = "Host: mcp.example.com"
		compact = "Accept: application/vnd.example.compact"
	)
	var degraded, reached atomic.Int32
	server := demo.Handler()
	upstream := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reached.Add(1)
		if r.Header.Get("X-Gateway-Degraded") == "semantic" {
			degraded.Add(1)
		}
		server.ServeHTTP(w, r)
	}))
	start := func(t *testing.T) *testbed.Gateway {
		return startShipped(t, dir, "MCP_UPSTREAM="+upstream, "REDIS_URL="+testbed.StartRedis(t).URL)
	}

	t.Run("routes", func(t *testing.T) {
		g := start(t)
		expect(t, "a call at the root", g.Do(t, http.MethodPost, "/", hello, host), 200, "hello")
		expectHeader(t, g.Do(t, http.MethodGet, "/", "", host), "Location", "https://example.com/docs/mcp")
		expect(t, "GET", g.Do(t, http.MethodGet, "/mcp", "", host), 405, "https://example.com/docs/mcp")
		expect(t, "health", g.Do(t, http.MethodGet, "/health", "", host), 200, `"version":"2.0.0"`)
		expect(t, "compact health", g.Do(t, http.MethodGet, "/health", "", host, compact), 200, readShipped(t, dir+"/health.bin"))
		expect(t, "the card", g.Do(t, http.MethodGet, "/mcp/server-card", "", host), 200, `"com.example/search"`)
		expect(t, "the compact card", g.Do(t, http.MethodGet, "/mcp/server-card", "", host, compact), 200, readShipped(t, dir+"/card.bin"))
		expect(t, "OAuth discovery", g.Do(t, http.MethodGet, "/.well-known/oauth-protected-resource", "", host), 404, "error_description")
	})
	t.Run("checks", func(t *testing.T) {
		g := start(t)
		expect(t, "a wrong Host", g.Post(t, hello), 403, "Invalid Host")
		expectHeader(t, g.Post(t, hello, host, "Origin: https://app.example"), "Access-Control-Allow-Origin", "https://app.example")
		expect(t, "a plain-HTTP page", g.Post(t, hello, host, "Origin: http://app.example"), 403, "-31403")
		expect(t, "a JSON-only client", g.Post(t, hello, host, "Accept: application/json"), 406, "-32000")
		expect(t, "a large body", g.Post(t, echoOf(64<<10), host), 413, "-31413")
		expect(t, "a large batch", g.Post(t, batchOf(17, ping), host), 400, "-32600")
		expect(t, "a wrong argument", g.Post(t, outOfRange, host), 200, "Input validation error:")
		expect(t, "a large result", g.Post(t, echoOf(64001), host), 200, "Ask for a smaller limit")
	})
	t.Run("lists are cached", func(t *testing.T) {
		g := start(t)
		g.Post(t, list, host)
		before := reached.Load()
		expect(t, "the second list", g.Post(t, list, host), 200, `"search"`)
		if reached.Load() != before {
			t.Error("the second list reached the upstream")
		}
	})
	t.Run("limits", func(t *testing.T) {
		g := start(t)
		for range 40 {
			expect(t, "a search", g.Post(t, search, host), 200, "Europa")
		}
		if degraded.Load() != 10 {
			t.Errorf("%d of 40 searches were degraded; want 10", degraded.Load())
		}
		n, refusal := admitted(t, g, 60, batchOf(10, ping), host)
		if 40+10*n != 600 {
			t.Errorf("%d messages were admitted; want 600", 40+10*n)
		}
		expect(t, "past the limit", refusal, 429, "retry after 60 seconds")
	})
}

func TestKeyedExample(t *testing.T) {
	accounts := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "); key {
		case "first", "second":
			_, _ = io.WriteString(w, `{"id":"`+key+`"}`)
		case "suspended":
			w.WriteHeader(http.StatusForbidden)
		case "unlucky":
			w.WriteHeader(http.StatusInternalServerError)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	upstream := httptest.NewServer(demo.Handler())
	t.Cleanup(upstream.Close)
	g := startShipped(t, "deploy/examples/keyed", "MCP_UPSTREAM="+upstream.URL, "MCP_ACCOUNTS=http://"+accounts+"/verify", "REDIS_URL="+testbed.StartRedis(t).URL)
	const with = "Authorization: Bearer "

	expect(t, "no key", g.Post(t, hello), 401, "-31401")
	expect(t, "an unknown key", g.Post(t, hello, with+"unknown"), 401, "-31401")
	expect(t, "a suspended key", g.Post(t, hello, with+"suspended"), 403, "-31403")
	expect(t, "a key that cannot be verified", g.Post(t, hello, with+"unlucky"), 503, "-31503")

	n, refusal := admitted(t, g, 60, hello, with+"first")
	if n != 60 {
		t.Errorf("%d calls were admitted; want 60", n)
	}
	expect(t, "past the limit", refusal, 429, "-31429")
	expectHeader(t, g.Post(t, hello, with+"second"), "RateLimit-Remaining", "59")
	expect(t, "a wrong argument", g.Post(t, outOfRange, with+"second"), 200, "Input validation error:")

	upstream.CloseClientConnections()
	upstream.Close()
	expect(t, "a call with the server down", g.Post(t, hello, with+"second"), 200, "temporarily unreachable")
	expect(t, "a list with the server down", g.Post(t, list, with+"second"), 200, `"tools":[]`)
}

func TestStrictExample(t *testing.T) {
	upstream := startDemo(t)
	website := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, "page "+r.URL.Path) }))
	start := func(t *testing.T) *testbed.Gateway {
		return startShipped(t, "deploy/examples/strict", "MCP_UPSTREAM="+upstream, "WEBSITE="+website)
	}

	t.Run("checks", func(t *testing.T) {
		g := start(t)
		expect(t, "the website", g.Do(t, http.MethodGet, "/about", ""), 200, "page /about")
		expect(t, "under the endpoint", g.Do(t, http.MethodGet, "/mcp/admin", ""), 404, "error_description")
		expectHeader(t, g.Do(t, http.MethodGet, "/mcp", ""), "Allow", "POST, OPTIONS")
		expect(t, "its own page", g.Post(t, hello, "Origin: http://"+g.Address), 200, "hello")
		expect(t, "another local page", g.Post(t, hello, "Origin: http://localhost:6274"), 403, "-31403")
		expect(t, "a large body", g.Post(t, echoOf(16<<10)), 413, "-31413")
		expect(t, "a batch of one", g.Post(t, batchOf(1, ping)), 400, "-32600")
		expect(t, "a wrong argument", g.Post(t, outOfRange), 200, "Input validation error:")
	})
	t.Run("limits", func(t *testing.T) {
		g := start(t)
		n, refusal := admitted(t, g, 3000, ping)
		if n != 3000 {
			t.Errorf("%d requests were admitted; want 3000", n)
		}
		expect(t, "past the limit", refusal, 429, "-31429")
		expect(t, "the website, past the limit", g.Do(t, http.MethodGet, "/", ""), 200, "page /")
	})
}
