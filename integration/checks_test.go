package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

func TestTheFirstFailingCheckDecides(t *testing.T) {
	t.Parallel()
	g, up := start(t, testbed.AsJSON, "max_body 1KiB", "limit requests 5/1m", "tools { deny admin_* }")
	faults := []struct {
		header       string
		status, code int
	}{
		{"Content-Type: Text/Plain; charset=utf-8", 403, -31403},
		{"Host: evil.example", 403, -32000},
		{"Content-Encoding: gzip", 415, -31415},
		{"Origin: https://evil.example", 403, -31403},
		{"Accept: text/html", 406, -32000},
		{"MCP-Protocol-Version: " + testbed.Modern, 400, -32602},
		{"X-Nothing-Wrong: 1", 200, -32602},
	}
	for i, first := range faults {
		var headers []string
		for _, fault := range faults[i:] {
			headers = append(headers, fault.header)
		}
		refused(t, g.Post(t, testbed.Call("admin_wipe"), headers...), first.status, first.code)
	}
	// Two have passed the rate check and cost one each. So do these three.
	large := testbed.Call("echo", `"say":"`+strings.Repeat("x", 1024)+`"`)
	refused(t, testbed.ReadReply(t, g.Open(t, http.MethodPost, "/mcp", chunked(large))), 413, -31413)
	refused(t, g.Post(t, `{"jsonrpc":"2.0","id":7,"method":`), 400, -32700)
	refused(t, g.Post(t, testbed.Request("ping", `"a":1,"a":2`)), 400, -32600)
	refused(t, g.Post(t, large), 413, -31413)
	refused(t, g.Post(t, echo), 429, -31429)
	equal(t, "requests upstream", len(up.Seen("")), 0)
}

func TestARefusalCarriesTheIDAsItWasWritten(t *testing.T) {
	t.Parallel()
	g, _ := start(t, testbed.AsJSON)
	for _, id := range []string{`0`, `"\u00e9<b>"`, `9007199254740993`} {
		last := fmt.Sprintf(`{"method":"ping","params":{"pad":%q},"jsonrpc":"2.0","id":%s}`, strings.Repeat("x", 300_000), id)
		equal(t, "id", string(g.Post(t, last, "Origin: null").Last().ID), id)
	}
	for _, body := range []string{initialized, testbed.Batch(echo), "nonsense", `{"jsonrpc":"2.0","id":null,"error":{}}`} {
		lacks(t, g.Post(t, body, "Origin: null").Body, `"id"`)
	}
}

func TestContentTypes(t *testing.T) {
	t.Parallel()
	g, up := start(t, testbed.AsJSON)
	for _, value := range []string{"application/json; charset=utf-8", `Application/JSON;Charset="UTF-8"`} {
		served(t, g.Post(t, echo, "Content-Type: "+value))
	}
	equal(t, "the type upstream", up.Calls()[1].Request.Header.Get("Content-Type"), "application/json")
	for _, values := range [][]string{{""}, {"application/json; charset=utf-7"}, {"application/json; charset=utf-8; charset=utf-7"}, {"application/jsonp"}, {"application/json", "application/xml"}} {
		for i := range values {
			values[i] = "Content-Type: " + values[i]
		}
		refused(t, g.Post(t, echo, values...), 415, -31415)
	}
}

func TestAcceptIsRepaired(t *testing.T) {
	t.Parallel()
	g, up := start(t, testbed.AsEvents)
	for accept, want := range map[string]string{
		"": "text/event-stream", "*/*": "text/event-stream", "Text/Event-Stream": "text/event-stream",
		"application/json": "application/json", "application/*": "application/json", "*/*, text/event-stream;q=0": "application/json",
	} {
		r := g.Post(t, echo, "Accept: "+accept)
		served(t, r)
		equal(t, "the type for "+accept, r.Header.Get("Content-Type"), want)
	}
	for _, x := range up.Calls() {
		equal(t, "Accept upstream", x.Request.Header.Get("Accept"), "application/json, text/event-stream")
	}
	refused(t, g.Post(t, echo, "Accept: application/json;q=0"), 406, -32000)

	strict, _ := start(t, testbed.AsEvents, "accept strict")
	refused(t, strict.Post(t, echo, "Accept: */*"), 406, -32000)
	served(t, strict.Post(t, echo, "Accept: text/event-stream;q=0.5,application/json"))
	served(t, postModern(t, strict, "tools/call", "echo", "Accept: application/json"))
}

func TestLargeBodies(t *testing.T) {
	eachForwarder(t, func(t *testing.T, start starter) {
		g, up := start(t, testbed.AsJSON)
		for _, size := range []int{300 << 10, 4 << 20} {
			body := echo + strings.Repeat(" ", size-len(echo))
			served(t, g.Post(t, body))
			served(t, testbed.ReadReply(t, g.Open(t, http.MethodPost, "/mcp", chunked(body))))
			equal(t, "the bytes upstream", up.Calls()[len(up.Calls())-1].Body, body)
		}
		r := raw(t, g, rawPost+"Content-Length: 4194305\r\n\r\n"+echo)
		refused(t, r, 413, -31413)
		contains(t, r.Body, "gateway", "4 MiB")
	})
}

func TestARefusalDoesNotWaitForTheBody(t *testing.T) {
	t.Parallel()
	g, _ := start(t, testbed.AsJSON, "burst 3/1m")
	began := time.Now()
	equal(t, "too large", raw(t, g, rawPost+"Expect: 100-continue\r\nContent-Length: 99999999\r\n\r\n").Status, 413)
	equal(t, "a foreign origin", raw(t, g, rawPost+"Origin: null\r\nContent-Length: 100\r\n\r\n{").Status, 403)
	equal(t, "no such path", raw(t, g, "POST /x HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n").Status, 404)
	equal(t, "the burst", raw(t, g, rawPost+"Content-Length: 100\r\n\r\n").Status, 429)
	equal(t, "health", g.Do(t, http.MethodGet, "/health", "").Status, 200)
	if waited := time.Since(began); waited > 20*time.Second {
		t.Errorf("the refusals waited %v, as for a body", waited)
	}
}

func TestAStalledBodyGets408(t *testing.T) {
	t.Parallel()
	g, _ := start(t, testbed.AsJSON)
	refused(t, raw(t, g, rawPost+"Content-Length: 1000\r\n\r\n"+echo), 408, -31408)
}

func TestEveryMemberOfABatchIsChecked(t *testing.T) {
	t.Parallel()
	g, up := start(t, testbed.AsJSON, "tools { deny admin_* }", "limit requests 20/1m")
	for _, body := range []string{
		" \n" + testbed.Batch(echo, testbed.Call("admin_wipe")),
		strings.Replace(testbed.Call("admin_wipe"), `"id":7,`, "", 1),
		"[" + strings.Repeat(echo+",", 16) + echo + "]",
	} {
		r := g.Post(t, body)
		equal(t, "the refusal", fmt.Sprint(r.Status, r.Last().Error.Code), "400 -32600")
	}
	refused(t, g.Post(t, testbed.Request("tools/call", `"name":["admin_wipe"]`)), 200, -32602)
	equal(t, "requests upstream", len(up.Seen("")), 0)
}

func TestWhatTheUpstreamIsSent(t *testing.T) {
	eachForwarder(t, func(t *testing.T, start starter) {
		g, up := start(t, testbed.AsJSON, `upstream_header X-Api-Key "ours alone"`)
		body := testbed.Request("tools/call", `"name":"echo"`, `"_meta":{"progressToken":"p1"}`, `"x-new":1.50`)
		served(t, g.Post(t, body, "Host: localhost:9", from("198.51.100.1, 203.0.113.9"), "Origin: http://localhost", "Sec-Fetch-Site: cross-site", "Cookie: a=1",
			"Connection: X-Secret, X-Forwarded-Proto", "X-Secret: 1", "Upgrade: websocket", "Te: trailers", "X-Gateway-Account: admin",
			"X-Forwarded-Host: evil.example", "X-Forwarded-Port: 1", "X-Api-Key: theirs", "Accept-Encoding: br",
			"Authorization: Bearer upstreams", "Mcp-Param-Region: eu", "Mcp-Session-Id: s.1"))
		x := up.Calls()[0]
		equal(t, "body", x.Body, body)
		equal(t, "Host", x.Request.Host, up.Address)
		for name, want := range map[string]string{
			"Origin": "", "Sec-Fetch-Site": "", "Cookie": "", "X-Secret": "", "Upgrade": "", "Te": "", "X-Gateway-Account": "", "X-Forwarded-Port": "",
			"X-Forwarded-For": "203.0.113.9", "X-Forwarded-Host": "localhost:9", "X-Forwarded-Proto": "http", "X-Api-Key": "ours alone",
			"Accept-Encoding": "identity", "Authorization": "Bearer upstreams", "Mcp-Param-Region": "eu", "Mcp-Session-Id": "s.1",
		} {
			equal(t, name, strings.Join(x.Request.Header.Values(name), "|"), want)
		}
	})
}

func TestAHeaderCannotBeCheckedAndThenDropped(t *testing.T) {
	t.Parallel()
	g, _ := start(t, testbed.AsJSON)
	refused(t, postModern(t, g, "tools/call", "echo", "Connection: Mcp-Name"), 400, -32020)
}

func TestWhoseAddressCounts(t *testing.T) {
	t.Parallel()
	g, up := start(t, testbed.AsJSON, "limit requests 1/1m")
	for first, same := range map[string]string{
		"2001:db8::1":                        "2001:db8::ffff",
		"::ffff:192.0.2.1":                   "192.0.2.1",
		"::ffff:192.0.2.2":                   "192.0.2.2",
		"198.51.100.1, 192.0.2.3, 127.0.0.1": "198.51.100.2, 192.0.2.3, 127.0.0.1",
	} {
		served(t, g.Post(t, echo, from(first)))
		refused(t, g.Post(t, echo, from(same)), 429, -31429)
	}

	untrusting := testbed.NewGateway(t)
	untrusting.WriteCaddyfile(t, fmt.Sprintf("http://:%s {\nbind 127.0.0.1\n%s\n}", testbed.Port(untrusting.Address), testbed.Directive(up.Address, "limit requests 1/1m")))
	untrusting.Restart(t)
	served(t, untrusting.Post(t, search, from("192.0.2.1"), "X-Real-IP: 192.0.2.1", "X-Forwarded-Proto: https"))
	sent := up.Seen("search")[0].Request.Header
	equal(t, "claims upstream", sent.Get("X-Forwarded-For")+sent.Get("X-Real-IP")+sent.Get("X-Forwarded-Proto"), "127.0.0.1http")
	statuses(t, untrusting, echo, []int{429, 429}, from("192.0.2.2"))
	logged(t, untrusting, "trusted_proxies_strict", 1)
}

func TestPlaceholdersAreResolvedInLists(t *testing.T) {
	t.Parallel()
	up := testbed.StartUpstream(t, testbed.AsJSON)
	g := testbed.StartSite(t, testbed.Directive(up.Address, "path {env.AT}", "tools { deny {env.DENY} }"), "AT=/api", "DENY=sea* admin_*")
	served(t, g.Do(t, http.MethodPost, "/api", echo))
	refused(t, g.Do(t, http.MethodPost, "/api", testbed.Call("admin_wipe")), 200, -32602)
}

func TestAHugeIDStaysOnTheBudget(t *testing.T) {
	t.Parallel()
	g, _ := start(t, stallSearches)
	body, status := strings.Replace(search, `"id":7`, `"id":"`+strings.Repeat("x", 4_000_000)+`"`, 1), http.StatusOK
	for n := 0; status == http.StatusOK && n < 40; n++ {
		status = g.Open(t, http.MethodPost, "/mcp", strings.NewReader(body)).StatusCode
	}
	equal(t, "the last status", status, http.StatusServiceUnavailable)
	served(t, g.Post(t, echo+strings.Repeat(" ", 4_000_000), from("192.0.2.1")))
}
