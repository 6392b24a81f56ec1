package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

type logLine struct {
	Logger, Msg, Method, Tool, Outcome, Client, Address string
	Status                                              int
	Duration                                            float64
}

func callLines(t *testing.T, g *testbed.Gateway) (lines []logLine) {
	for text := range strings.Lines(g.Log()) {
		var line logLine
		if err := json.Unmarshal([]byte(text), &line); err != nil {
			t.Fatalf("the log has the line %q", text)
		}
		if line.Msg == "call" && line.Logger == "http.handlers.mcp_gateway" && line.Duration > 0 {
			line.Logger, line.Msg, line.Duration = "", "", 0
			lines = append(lines, line)
		}
	}
	return lines
}

func TestOneLinePerCallAndNothingPrivate(t *testing.T) {
	t.Parallel()
	g, _ := start(t, stateful("private-session"))
	session := openSession(t, g)
	g.Reload(t)
	g.Do(t, http.MethodGet, "/health", "")
	g.Post(t, testbed.Batch(say("private words", 1), testbed.Request("resources/read", `"uri":"file:///private"`)), session)
	g.Post(t, testbed.Call("a\n\"b\""), "Origin: null", from("192.0.2.1"))
	logged(t, g, `"msg":"call"`, 4)
	if got, want := callLines(t, g), []logLine{
		{Method: "initialize", Status: 200, Outcome: "forwarded", Client: "some-editor"},
		{Method: "tools/call", Tool: "echo", Status: 200, Outcome: "forwarded", Client: "some-editor"},
		{Method: "resources/read", Status: 200, Outcome: "forwarded", Client: "some-editor"},
		{Method: "tools/call", Tool: "a\n\"b\"", Status: 403, Outcome: "invalid_origin", Address: "192.0.2.1"},
	}; !slices.Equal(got, want) {
		t.Errorf("logged %+v", got)
	}
	lacks(t, g.Log(), "private")
}

func TestAFloodGrowsNeitherTheLogNorTheMetrics(t *testing.T) {
	t.Parallel()
	g, _ := start(t, testbed.AsJSON, "burst off", "limit requests 1/1h")
	began := time.Now()
	for i := range 500 {
		g.Post(t, testbed.Request(fmt.Sprint("made/up", i)))
	}
	if lines, most := len(callLines(t, g)), 1+10*(2+int(time.Since(began).Seconds())); lines > most {
		t.Errorf("%d lines were logged", lines)
	}
	g.Reload(t)
	metrics := admin(t, g, "/metrics")
	contains(t, metrics, `caddy_mcp_gateway_calls_total{gateway="test",method="other",outcome="rate_limited"} 499`,
		`caddy_mcp_gateway_call_duration_seconds_count{gateway="test"} 1`)
	lacks(t, metrics, "made/up")
}

func TestARefusedHostIsRelayedAndExplainedOnce(t *testing.T) {
	t.Parallel()
	for status, body := range map[int]string{421: "", 403: "Forbidden: invalid Host header"} {
		picky := func(x *testbed.Exchange) {
			if x.Request.Host == "mcp.example.com" {
				testbed.AsJSON(x)
			} else {
				http.Error(x, body, status)
			}
		}
		g, up := start(t, picky)
		statuses(t, g, testbed.Hello, []int{status, status})
		logged(t, g, `"upstream_host localhost:`+testbed.Port(up.Address), 1)
		contains(t, g.Log(), `"host_sent":"`+up.Address)
		served(t, testbed.StartGateway(t, up.Address, "upstream_host mcp.example.com").Post(t, testbed.Hello))
		served(t, testbed.StartGateway(t, "", "reverse_proxy "+up.Address, "upstream_host mcp.example.com").Post(t, testbed.Hello))
		served(t, testbed.StartGateway(t, "", "reverse_proxy "+up.Address+" { header_up Host mcp.example.com }").Post(t, testbed.Hello))
	}
}

func TestSpansCarryMCPAttributesAndTheTraceGoesOn(t *testing.T) {
	t.Parallel()
	const traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	collector, up := testbed.StartUpstream(t, func(*testbed.Exchange) {}), testbed.StartUpstream(t, testbed.AsJSON)
	g := testbed.StartSite(t, "tracing\n"+testbed.Directive(up.Address),
		"OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf", "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "OTEL_BSP_SCHEDULE_DELAY=50")
	served(t, g.Post(t, testbed.Call("search", `"query":"private words"`), "Traceparent: 00-"+traceID+"-00f067aa0ba902b7-01"))
	sent := up.Calls()[0].Request.Header.Get("Traceparent")
	contains(t, sent, traceID)
	lacks(t, sent, "00f067aa0ba902b7")
	testbed.Eventually(t, 10*time.Second, "the span is exported", func() bool { return len(collector.Seen("mcp.method.name")) > 0 })
	span := collector.Seen("mcp.method.name")[0].Body
	contains(t, span, "tools/call", "gen_ai.tool.name", "search", "jsonrpc.request.id")
	lacks(t, span, "private words")
}

func TestASecretInTheUpstreamsURLIsNotShown(t *testing.T) {
	t.Parallel()
	dead := "http://" + testbed.FreeAddress(t)
	g := testbed.StartSite(t, testbed.Directive(dead+"/{env.SECRET} "+dead+"/other?key={env.SECRET}"), "SECRET=hunter2")
	refused(t, g.Post(t, echo), 502, -31502)
	logged(t, g, "connection refused", 1)
	metrics := admin(t, g, "/metrics")
	contains(t, metrics, ` #2"} 0`)
	lacks(t, g.Log()+metrics+admin(t, g, "/mcp/status"), "hunter2")
}

func TestCommandsExplainThemselves(t *testing.T) {
	t.Parallel()
	g, _ := start(t, testbed.AsJSON)
	for words, says := range map[string]string{
		"mcp key list":                               `add "keys file <path>"`,
		"mcp off --gateway other":                    "name one of: test",
		"mcp off --retry-after soon":                 "like 100ms, 30s, 1h",
		"mcp stauts":                                 "unknown command",
		"mcp on --address " + testbed.FreeAddress(t): "no admin API answers",
	} {
		_, stderr, err := g.Try(t, strings.Fields(words)...)
		equal(t, words+" fails", err != nil, true)
		contains(t, stderr, says)
	}
}
