package demo_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpgate/mcpgate/gateway/demo"
	"github.com/mcpgate/mcpgate/integration/testbed"
)

func start(t *testing.T) *testbed.Gateway {
	server := httptest.NewServer(demo.Handler())
	t.Cleanup(server.Close)
	return &testbed.Gateway{Address: server.Listener.Addr().String(), URL: server.URL + "/mcp"}
}

func TestClientsOfBothErasGetProgress(t *testing.T) {
	for revision, wantSession := range map[string]bool{"2025-11-25": true, testbed.Modern: false} {
		t.Run(revision, func(t *testing.T) {
			var steps atomic.Int32
			client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
				ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { steps.Add(1) },
			})
			session, err := client.Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: start(t).URL}, &mcp.ClientSessionOptions{ProtocolVersion: revision})
			if err != nil {
				t.Fatal(err)
			}
			defer session.Close()
			if got := session.InitializeResult().ProtocolVersion; got != revision || (session.ID() != "") != wantSession {
				t.Errorf("settled on %s with session %q", got, session.ID())
			}

			call := &mcp.CallToolParams{Name: "count", Arguments: json.RawMessage(`{"to":4,"pause_ms":1}`)}
			call.SetProgressToken("p")
			if result, err := session.CallTool(t.Context(), call); err != nil || result.IsError {
				t.Fatalf("count: %+v, %v", result, err)
			}
			testbed.Eventually(t, 5*time.Second, "four steps are reported", func() bool { return steps.Load() == 4 })
		})
	}
}

func TestCallsNeedNoHandshake(t *testing.T) {
	server := start(t)
	long := strings.Repeat("a", 70_000)
	for _, c := range []struct{ call, want string }{
		{testbed.Call("echo", `"text":"hello"`), "hello"},
		{testbed.Call("echo", `"text":"`+long+`"`), long},
		{testbed.Call("search", `"query":"OCEAN"`, `"kind":"moon"`, `"limit":1`), "Europa: a moon of Jupiter with an ocean under its ice"},
		{testbed.Call("search", `"query":"cheese"`), "Nothing matches. Try ocean, ice or volcano."},
		{testbed.Call("count", `"pause_ms":0`), "Counted to 3."},
	} {
		if reply := server.Post(t, c.call); reply.Last().Text() != c.want {
			t.Errorf("%.100s: got %.200s", c.call, reply.Body)
		}
	}
}

func TestInputsAreBounded(t *testing.T) {
	server := start(t)
	for _, call := range []string{
		testbed.Call("search", `"query":"ice"`, `"limit":-1`),
		testbed.Call("search", `"query":"ice"`, `"kind":"comet"`),
		testbed.Call("count", `"to":21`, `"pause_ms":0`),
	} {
		if reply := server.Post(t, call); !reply.Last().Result.IsError {
			t.Errorf("%s: got %s", call, reply.Body)
		}
	}
}

func TestForeignHostIsRefusedOnLoopback(t *testing.T) {
	if reply := start(t).Post(t, testbed.Hello, "Host: mcp.example.com"); reply.Status != http.StatusForbidden {
		t.Errorf("got %d %s", reply.Status, reply.Body)
	}
}
