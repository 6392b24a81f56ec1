package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

const (
	callers = 1000
	// workers is how many of each habit are under way at once.
	workers = 3
	// pause keeps the traffic within what two cores can carry.
	pause = 20 * time.Millisecond
)

var (
	smallCall = modernCall("small call", "echo", `"text":"hello"`)
	largeCall = modernCall("50 KB call", "echo", `"text":"`+strings.Repeat("a", 50_000)+`"`)
)

// habits are the things that callers do, over and over.
var habits = []func(*visit){
	func(v *visit) { v.send(smallCall) },
	func(v *visit) { v.send(modernRequest("list", "tools/list")) },
	func(v *visit) { v.send(largeCall) },
	func(v *visit) { v.send(counting("stream", 5, 100*time.Millisecond)) },
	func(v *visit) {
		r := counting("abandoned call", 20, time.Second)
		r.leaveAfter = time.Millisecond + rand.N(time.Second)
		v.send(r)
	},
	func(v *visit) {
		r := modernRequest("subscription", "subscriptions/listen", `"notifications":{"toolsListChanged":true}`)
		r.leaveAfter = 3 * time.Second
		v.send(r)
	},
	(*visit).useSession,
	func(v *visit) { v.send(modernCall(rateLimit.kind, "search", `"query":"ocean"`)) },
	func(v *visit) {
		v.from = slotHolder
		v.send(counting(slotLimit.kind, 1, slotLimit.window))
	},
}

// visit is one caller at one habit. Each request goes to any of the gateways.
type visit struct {
	from      netip.Addr
	gateways  []*testbed.Gateway
	exchanges []exchange
}

func (v *visit) send(r request) exchange {
	r.from = v.from
	e := r.send(v.gateways[rand.N(len(v.gateways))])
	v.exchanges = append(v.exchanges, e)
	return e
}

// useSession is the life of a legacy client.
func (v *visit) useSession() {
	opened := v.send(request{kind: "session", body: testbed.Hello})
	if opened.verdict != served {
		return
	}
	for _, r := range []request{
		{body: `{"jsonrpc":"2.0","method":"notifications/initialized"}`},
		{body: testbed.Call("echo", `"text":"hello"`)},
		{method: http.MethodGet, leaveAfter: 500 * time.Millisecond},
		{body: testbed.Call("count", `"to":2`, `"pause_ms":50`)},
		{method: http.MethodDelete},
	} {
		r.kind, r.header = "session", map[string]string{"Mcp-Session-Id": opened.session, "MCP-Protocol-Version": "2025-11-25"}
		v.send(r)
	}
}

// startTraffic keeps every habit going. Stop waits for the requests under way, and returns all.
func startTraffic(t *testing.T, gateways ...*testbed.Gateway) (stop func() []exchange) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	var visits []*visit
	for _, habit := range slices.Repeat(habits, workers) {
		v := &visit{gateways: gateways}
		visits = append(visits, v)
		running.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(pause) {
				v.from = address(rand.N(callers))
				habit(v)
			}
		})
	}
	return func() (all []exchange) {
		cancel()
		running.Wait()
		client.CloseIdleConnections()
		for _, v := range visits {
			all = append(all, v.exchanges...)
		}
		return all
	}
}

// counting is a call that reports progress at each step.
func counting(kind string, steps int, each time.Duration) request {
	r := modernCall(kind, "count", fmt.Sprintf(`"to":%d,"pause_ms":%d`, steps, each.Milliseconds()))
	r.body = strings.Replace(r.body, `"_meta":{`, `"_meta":{"progressToken":1,`, 1)
	return r
}

func modernCall(kind, tool, arguments string) request {
	r := modernRequest(kind, "tools/call", fmt.Sprintf(`"name":%q,"arguments":{%s}`, tool, arguments))
	r.header["Mcp-Name"] = tool
	return r
}

func modernRequest(kind, method string, params ...string) request {
	return request{
		kind:   kind,
		body:   testbed.Request(method, append(params, testbed.Envelope)...),
		header: map[string]string{"MCP-Protocol-Version": testbed.Modern, "Mcp-Method": method},
	}
}
