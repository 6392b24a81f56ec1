package integration

import (
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

// stateful is a server that knows only the session that it issues.
func stateful(id string) func(*testbed.Exchange) {
	return func(x *testbed.Exchange) {
		if !strings.Contains(x.Body, `"initialize"`) && x.Request.Header.Get("Mcp-Session-Id") != id {
			x.WriteHeader(http.StatusGone)
			return
		}
		x.Header().Set("Mcp-Session-Id", id)
		testbed.AsEvents(x)
	}
}

func openSession(t *testing.T, g *testbed.Gateway, headers ...string) string {
	t.Helper()
	r := g.Post(t, testbed.Hello, headers...)
	served(t, r)
	return "Mcp-Session-Id: " + r.Header.Get("Mcp-Session-Id")
}

func TestASessionStaysWithItsReplicaThroughAnyGateway(t *testing.T) {
	t.Parallel()
	a, b := testbed.StartUpstream(t, stateful("a.1")), testbed.StartUpstream(t, stateful("b.1"))
	one, other := testbed.StartGateway(t, a.Address+" "+b.Address), testbed.StartGateway(t, b.Address+" "+a.Address, "tools { validate }")
	for range 4 {
		session := openSession(t, one)
		lacks(t, session, testbed.Port(a.Address), testbed.Port(b.Address))
		r := other.Post(t, echo, session)
		served(t, r)
		equal(t, "the echoed id", "Mcp-Session-Id: "+r.Header.Get("Mcp-Session-Id"), session)
		toolError(t, other.Post(t, testbed.Call("search"), session), "query")
	}
	equal(t, "equals take turns", len(a.Calls()), len(b.Calls()))
	refused(t, one.Post(t, echo, "Mcp-Session-Id: a.1"), 404, -31404)
}

func TestNewWorkGoesToTheLeastBusyLiveReplica(t *testing.T) {
	t.Parallel()
	a, b, late := testbed.StartUpstream(t, stallSearches), testbed.StartUpstream(t, stallSearches), testbed.NewUpstream(t, testbed.AsJSON)
	lateAddress := testbed.FreeAddress(t)
	g := testbed.StartGateway(t, a.Address+" "+b.Address+" "+lateAddress)
	g.Open(t, http.MethodPost, "/mcp", strings.NewReader(search))
	for range 10 {
		served(t, g.Post(t, echo))
	}
	equal(t, "calls to the busy and the idle replica", len(a.Calls())*len(b.Calls()), 1*10)
	contains(t, admin(t, g, "/metrics"), `upstream_up{gateway="test",upstream="`+lateAddress+`"} 0`)

	var err error
	if late.Listener, err = net.Listen("tcp", lateAddress); err != nil {
		t.Fatal(err)
	}
	late.Start()
	testbed.Eventually(t, 6*time.Second, "the dead replica is tried again", func() bool {
		served(t, g.Post(t, echo))
		return len(late.Calls()) > 1
	})
}
