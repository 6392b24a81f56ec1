package browser_test

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

// seen is what a page's script can read of a reply. Failure is set if it can read nothing.
type seen struct {
	Status     int    `json:"status"`
	Body       string `json:"body"`
	Session    string `json:"session"`
	RetryAfter string `json:"retryAfter"`
	Remaining  string `json:"remaining"`
	Failure    string `json:"failure"`
}

const postScript = `((url, body, session) => fetch(url, {
	method: "POST",
	headers: {
		"Content-Type": "application/json",
		"Accept": "application/json, text/event-stream",
		...(session && {"Mcp-Session-Id": session, "MCP-Protocol-Version": "2025-11-25"}),
	},
	body,
}).then(async (reply) => ({
	status: reply.status,
	body: await reply.text(),
	session: reply.headers.get("Mcp-Session-Id"),
	retryAfter: reply.headers.get("Retry-After"),
	remaining: reply.headers.get("RateLimit-Remaining"),
}), (error) => ({failure: error.name})))(%q, %q, %q)`

func TestAPageOnAnotherOriginCalls(t *testing.T) {
	site := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<!doctype html><title>A web client</title>")
	}))
	upstream := startDemo(t)
	g := testbed.StartGateway(t, upstream, "origins http://"+site, "limit requests 2/1h")
	b := open(t, "http://"+site)
	post := func(g *testbed.Gateway, body, session string) seen {
		return evaluate[seen](b, fmt.Sprintf(postScript, g.URL, body, session))
	}
	call := testbed.Call("search", `"query":"methane"`)

	opened := post(g, testbed.Hello, "")
	session := opened.Session
	if session == "" {
		t.Fatalf("the page cannot read a session id: %+v\n%s", opened, g.Log())
	}
	if r := post(g, `{"jsonrpc":"2.0","method":"notifications/initialized"}`, session); r.Status != http.StatusAccepted {
		t.Fatalf("finishing the handshake: %+v", r)
	}
	if r := post(g, call, session); !strings.Contains(r.Body, "Titan") || r.Remaining != "0" {
		t.Errorf("want a result, and nothing remaining; got %+v", r)
	}
	r := post(g, call, session)
	if wait, _ := strconv.Atoi(r.RetryAfter); r.Status != http.StatusTooManyRequests || wait < 3000 || !strings.Contains(r.Body, "-31429") {
		t.Errorf("want a 429 with most of an hour to wait; got %+v", r)
	}

	closed := testbed.StartGateway(t, upstream, "origins self")
	if r := post(closed, call, ""); r.Failure != "TypeError" {
		t.Errorf("a gateway that does not list the origin answered it: %+v", r)
	}
}
