package browser_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

func TestTheLimitsPage(t *testing.T) {
	g := testbed.StartGateway(t, startDemo(t), "limits_page", "keys file keys.json",
		"limit requests 4370/1m { plan "+markup+" 9000 }",
		"limit slow 3/concurrent { tools tool"+markup+" }",
		"timeout 90s tool"+markup)
	b := open(t, g.URL+"/limits")
	b.shows("main", "4,370 messages per minute", "On the plan "+markup, "9,000 per minute",
		"3 tool calls at once", "calls of tool"+markup, "90 seconds", "Authorization: Bearer <key>", "-31429")
	b.isSound()
}

func TestTheLimitsPageComesInTheFormAskedFor(t *testing.T) {
	g := testbed.StartGateway(t, startDemo(t), "limits_page", "path /api/mcp /")
	for accept, want := range map[string]string{
		"":                                    "text/html",
		"*/*":                                 "text/html",
		"text/markdown":                       "text/markdown",
		"text/html;q=0.5, application/json":   "application/json",
		"text/markdown, text/html;q=0.9, */*": "text/markdown",
	} {
		for _, path := range []string{"/api/mcp/limits", "/limits"} {
			r := g.Do(t, http.MethodGet, path, "", "Accept: "+accept)
			if got := r.Header.Get("Content-Type"); r.Status != http.StatusOK || !strings.HasPrefix(got, want) {
				t.Errorf("%s for %q: want %s; got %d %s", path, accept, want, r.Status, got)
			}
			if policy := r.Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "script-src") {
				t.Errorf("the policy is %q", policy)
			}
		}
	}
}

func TestTheLimitsPageIsOffByDefault(t *testing.T) {
	g := testbed.StartGateway(t, startDemo(t))
	if r := g.Do(t, http.MethodGet, "/mcp/limits", ""); r.Status != http.StatusNotFound {
		t.Errorf("got %d", r.Status)
	}
}
