package clients

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

// The SDKs check what they receive, each in its own way and more strictly in
// the modern era. These tests show them each answer that the gateway writes itself.

func TestClientsAcceptVerdictsOnTools(t *testing.T) {
	forEach(t, sdks, func(t *testing.T, k kind) {
		g := startGateway(t, startUnreliable(t).URL,
			"tools { validate; deny crash }", "max_result 100", "limit scarce 1/1h { tools spare }")
		awaitValidation(t, g, "echo")
		c := k.connect(t, g.URL)

		wantTools(t, c.list(), "echo", "hang", "spare", "stall")
		wantThrown(t, c.call("crash", none), "Unknown tool: crash")
		wantToolError(t, c.call("echo", `{"text":5}`), invalidInput)
		wantToolError(t, c.call("echo", textOf(101)), "The result has 101 characters")
		wantResult(t, c.call("spare", textOf(1)), "a")
		wantToolError(t, c.call("spare", textOf(1)), "Rate limit exceeded for the tool spare")
	})
}

func TestClientsAcceptACachedList(t *testing.T) {
	forEach(t, sdks, func(t *testing.T, k kind) {
		server := startUnreliable(t)
		g := startGateway(t, server.URL, "cache_lists 1h")

		for range 2 { // each a new client, since they have caches of their own
			wantTools(t, k.connect(t, g.URL).list(), "crash", "echo", "hang", "spare", "stall")
		}
		if n := server.lists.Load(); n != 1 {
			t.Errorf("the server was asked for %d lists, want 1", n)
		}
	})
}

func TestClientsAcceptNewsOfAFailedUpstream(t *testing.T) {
	forEach(t, sdks, func(t *testing.T, k kind) {
		c := k.connect(t, startGateway(t, startUnreliable(t).URL, "timeout 500ms hang stall").URL)

		k.wantRefused(t, c.call("hang", none), http.StatusGatewayTimeout, "did not answer within")
		// A slow machine may not begin the stream in time.
		testbed.Eventually(t, patience, "a timeout ends a stream with its message", func() bool {
			got := c.call("stall", none)
			return got.Progress > 0 && strings.Contains(got.Thrown, "did not answer within")
		})
		wantThrown(t, c.call("crash", none), "broke off its reply")
		wantResult(t, c.call("echo", textOf(1)), "a")
	})
}

func TestClientsAcceptAnUpstreamDownAsAToolError(t *testing.T) {
	forEach(t, sdks, func(t *testing.T, k kind) {
		server := startUnreliable(t)
		c := k.connect(t, startGateway(t, server.URL, "upstream_down tool_error").URL)

		const unreachable = "The service is temporarily unreachable"
		wantToolError(t, c.call("crash", none), unreachable)
		server.stop()
		wantTools(t, c.list())
		wantToolError(t, c.call("echo", textOf(1)), unreachable)
	})
}

func wantTools(t *testing.T, got outcome, names ...string) {
	t.Helper()
	if !got.succeeded() || !slices.Equal(got.Tools, names) {
		t.Errorf("got %+v, want the tools %q", got, names)
	}
}
