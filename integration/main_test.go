// Package integration tests the built binary, with real Redis servers.
package integration

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // most of these tests wait, for a window or a heartbeat
	os.Exit(m.Run())
}

var (
	echo   = testbed.Call("echo")
	search = testbed.Call("search", `"query":"q"`)
	list   = testbed.Request("tools/list")
)

const (
	initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	progress    = `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1,"progress":1}}`
	listChanged = `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`
	// patient keeps a loaded machine from being taken for a Redis outage.
	patient = " { timeout 5s }"
)

// start runs a gateway in front of a scripted upstream.
func start(t *testing.T, behave func(*testbed.Exchange), settings ...string) (*testbed.Gateway, *testbed.Upstream) {
	t.Helper()
	up := testbed.StartUpstream(t, behave)
	return testbed.StartGateway(t, up.Address, settings...), up
}

// eachForwarder runs a test through our own forwarder and through a nested reverse_proxy.
func eachForwarder(t *testing.T, test func(*testing.T, starter)) {
	t.Parallel()
	t.Run("own", func(t *testing.T) { test(t, start) })
	t.Run("nested", func(t *testing.T) {
		test(t, func(t *testing.T, behave func(*testbed.Exchange), settings ...string) (*testbed.Gateway, *testbed.Upstream) {
			up := testbed.StartUpstream(t, behave)
			return testbed.StartGateway(t, "", append(settings, "reverse_proxy "+up.Address)...), up
		})
	})
}

type starter func(*testing.T, func(*testbed.Exchange), ...string) (*testbed.Gateway, *testbed.Upstream)

// eachFraming runs a test with each forwarder, for JSON and event-stream replies.
func eachFraming(t *testing.T, test func(*testing.T, func(settings ...string) (*testbed.Gateway, *testbed.Upstream))) {
	eachForwarder(t, func(t *testing.T, start starter) {
		for name, behave := range map[string]func(*testbed.Exchange){"JSON": testbed.AsJSON, "events": testbed.AsEvents} {
			t.Run(name, func(t *testing.T) {
				test(t, func(settings ...string) (*testbed.Gateway, *testbed.Upstream) { return start(t, behave, settings...) })
			})
		}
	})
}

// postModern sends a request as a client of the modern revision does.
func postModern(t *testing.T, g *testbed.Gateway, method, tool string, headers ...string) testbed.Reply {
	t.Helper()
	params := []string{testbed.Envelope}
	if tool != "" {
		params = append(params, fmt.Sprintf(`"name":%q,"arguments":{"query":"q"}`, tool))
	}
	return g.Post(t, testbed.Request(method, params...), append(headers, "MCP-Protocol-Version: "+testbed.Modern, "Mcp-Method: "+method, "Mcp-Name: "+tool)...)
}

func from(address string) string { return "X-Forwarded-For: " + address }

func withKey(key string) string { return "Authorization: Bearer " + key }

func served(t *testing.T, r testbed.Reply) {
	t.Helper()
	if r.Status != http.StatusOK || len(r.Messages()) == 0 || slices.ContainsFunc(r.Messages(), func(m testbed.Message) bool { return m.Error.Code != 0 || m.Result.IsError }) {
		t.Fatalf("not served: %d %.300s", r.Status, r.Body)
	}
}

// refused checks a coded refusal of a request with id 7.
func refused(t *testing.T, r testbed.Reply, status, code int) {
	t.Helper()
	if m := r.Last(); r.Status != status || m.Error.Code != code || string(m.ID) != "7" {
		t.Fatalf("got %d %.300s; want %d with code %d and id 7", r.Status, r.Body, status, code)
	}
}

func toolError(t *testing.T, r testbed.Reply, says ...string) {
	t.Helper()
	if m := r.Last(); r.Status != http.StatusOK || !m.Result.IsError {
		t.Fatalf("no tool error: %d %.300s", r.Status, r.Body)
	}
	contains(t, r.Last().Text(), says...)
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from %.2000q", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if at := strings.Index(text, part); at >= 0 {
			t.Fatalf("%q stands in %.400q", part, text[max(at-200, 0):])
		}
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %.300v; want %.300v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// statuses sends a body once for each status that is wanted.
func statuses(t *testing.T, g *testbed.Gateway, body string, want []int, headers ...string) {
	t.Helper()
	got := make([]int, len(want))
	for i := range got {
		got[i] = g.Post(t, body, headers...).Status
	}
	equal(t, "statuses", fmt.Sprint(got), fmt.Sprint(want))
}

// raw sends text as it is, and returns the first reply.
func raw(t *testing.T, g *testbed.Gateway, text string) testbed.Reply {
	t.Helper()
	conn, err := net.Dial("tcp", g.Address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(45 * time.Second))
	_, _ = io.WriteString(conn, text)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	return testbed.ReadReply(t, response)
}

const rawPost = "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"

// chunked hides a body's length from the client.
func chunked(body string) io.Reader { return io.MultiReader(strings.NewReader(body)) }

func listen(t *testing.T, g *testbed.Gateway, headers ...string) *http.Response {
	t.Helper()
	response := g.Open(t, http.MethodGet, "/mcp", nil, append(headers, "Accept: text/event-stream")...)
	equal(t, "the stream's status", response.StatusCode, http.StatusOK)
	return response
}

// ends fails unless a stream ends cleanly within the two seconds that are promised.
func ends(t *testing.T, stream *http.Response) testbed.Reply {
	t.Helper()
	defer time.AfterFunc(2*time.Second, func() { _ = stream.Body.Close() }).Stop()
	return testbed.ReadReply(t, stream)
}

func logged(t *testing.T, g *testbed.Gateway, text string, times int) {
	t.Helper()
	testbed.Eventually(t, 5*time.Second, "the log has "+text, func() bool { return strings.Count(g.Log(), text) >= times })
	equal(t, "lines with "+text, strings.Count(g.Log(), text), times)
}

func admin(t *testing.T, g *testbed.Gateway, path string) string {
	t.Helper()
	response, err := http.Get("http://" + g.Admin + path)
	if err != nil {
		t.Fatal(err)
	}
	return testbed.ReadReply(t, response).Body
}
