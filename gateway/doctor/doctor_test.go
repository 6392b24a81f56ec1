package doctor_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpgate/mcpgate/gateway/doctor"
	"github.com/mcpgate/mcpgate/integration/testbed"
)

type report []doctor.Finding

func (r report) String() string {
	var lines strings.Builder
	for _, finding := range r {
		fmt.Fprintln(&lines, finding)
	}
	return lines.String()
}

func (r report) at(level doctor.Level) report {
	return slices.DeleteFunc(slices.Clone(r), func(f doctor.Finding) bool { return f.Level != level })
}

// examine serves handler, and examines its /mcp.
func examine(t *testing.T, handler http.Handler, options doctor.Options) report {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	options.URL = server.URL + "/mcp"
	return examineURL(t, options)
}

func examineURL(t *testing.T, options doctor.Options) (found report) {
	t.Helper()
	if err := doctor.Examine(t.Context(), options, func(f doctor.Finding) { found = append(found, f) }); err != nil {
		t.Fatal(err)
	}
	return found
}

var slowCall = doctor.Options{Tool: "count", Arguments: json.RawMessage(`{"to":3,"pause_ms":200}`)}

func TestEachFaultIsFoundAlone(t *testing.T) {
	impatient := doctor.Options{Timeout: 2 * time.Second}
	for name, c := range map[string]struct {
		server      http.Handler
		options     doctor.Options
		check, says string
	}{
		"no such path":          {server: http.NotFoundHandler(), check: "endpoint", says: "check the path"},
		"a web page":            {server: answer(200, "<html>"), check: "endpoint", says: "no MCP reply"},
		"upstream down":         {server: answer(502, ""), check: "endpoint", says: "mcp status"},
		"silence":               {server: silence, options: impatient, check: "endpoint", says: "no answer in time"},
		"the SDK refuses Host":  {server: withHost("mcp.example.com", sound()), check: "endpoint", says: "upstream_host"},
		"421":                   {server: answer(421, ""), check: "endpoint", says: "upstream_host"},
		"endpoint adds a slash": {server: route("/mcp", http.RedirectHandler("/mcp/", http.StatusTemporaryRedirect), sound()), check: "endpoint", says: "last slash"},
		"wrong key":             {server: keyed("Bearer", sound()), options: bearer("stale"), check: "endpoint", says: "credential is refused"},

		"sessions are lost": {server: when(hasSession, answer(404, "session not found"), sound()), check: "legacy", says: "replicas"},
		"discover is a 502": {server: when(isMethod("server/discover"), answer(502, ""), sound()), check: "modern", says: "400, 404 or 405"},
		"any Host":          {server: withHost("localhost", sound()), check: "host", says: "DNS rebinding"},
		"any Origin":        {server: without("Origin", sound()), check: "origin", says: "origins"},

		"CORS twice":          {server: cors("*", "*", cors("*", "*", sound())), check: "cors", says: "twice"},
		"CORS hides session":  {server: cors("*", "Retry-After", sound()), check: "cors", says: "cannot read Mcp-Session-Id"},
		"CORS lacks headers":  {server: cors("Content-Type", "*", sound()), check: "cors", says: "mcp-protocol-version"},
		"* is not for a key":  {server: cors("*", "*", keyed("Bearer", sound())), check: "cors", says: "does not allow authorization"},
		"CORS lacks OPTIONS":  {server: when(isPreflight, answer(405, ""), cors("*", "*", sound())), check: "cors", says: "HTTP 405"},
		"CORS only preflight": {server: when(isPreflight, cors("*", "*", nil), sound()), check: "cors", says: "preflight passes"},
		"named page refused":  {server: sound(), options: doctor.Options{Origin: "https://app.example.com"}, check: "cors", says: "app.example.com"},

		"slash leaks address": {server: route("/mcp/", http.RedirectHandler("http://mcp.invalid:8000/mcp", http.StatusTemporaryRedirect), sound()), check: "slash", says: "mcp.invalid:8000"},
		"slash loses POST":    {server: route("/mcp/", http.RedirectHandler("/mcp", http.StatusMovedPermanently), sound()), check: "slash", says: "into a GET"},

		"stray metadata":     {server: route("/.well-known/oauth-authorization-server", answer(200, `{"issuer":"https://id.example.com"}`), sound()), check: "oauth", says: "needs no sign-in"},
		"catch-all page":     {server: route("/mcp/.well-known/openid-configuration", answer(200, "<html>"), sound()), check: "oauth", says: "not metadata"},
		"metadata is lost":   {server: keyed(ownChallenge, sound()), check: "oauth", says: "oauth upstream"},
		"internal challenge": {server: keyed(`Bearer resource_metadata="http://mcp.invalid:8000/m"`, sound()), check: "oauth", says: "behind its proxy"},
		"internal resource":  {server: withOAuth("http://mcp.invalid:8000/mcp", `"https://id.example.com"`), check: "oauth", says: "resource <url>"},
		"no issuer":          {server: withOAuth("http://HOST/mcp", ""), check: "oauth", says: "authorization_servers"},

		"underscore in a tool": {server: mirroring("user_id"), check: "headers", says: "Mcp-Param-user_id"},
		"dot in a tool":        {server: mirroring("user.id"), check: "headers", says: "expected_dot_headers"},
		"underscore in a flag": {server: sound(), options: doctor.Options{Header: http.Header{"Api_key": {"k"}}}, check: "headers", says: "expected_underscore_headers"},

		"held subscription": {server: buffered(sound()), options: impatient, check: "stream", says: "proxy_buffering off"},
		"held GET stream":   {server: buffered(legacyOnly()), options: impatient, check: "stream", says: "proxy_buffering off"},
		"held progress":     {server: when(isMethod("tools/call"), buffered(sound()), sound()), options: slowCall, check: "call", says: "All 3 progress events"},
		"unknown tool":      {server: sound(), options: doctor.Options{Tool: "nothing"}, check: "call", says: "tool's name"},
		"missing argument":  {server: sound(), options: doctor.Options{Tool: "echo"}, check: "call", says: "--arguments"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			found := examine(t, c.server, c.options)
			if faults := found.at(doctor.Fault); len(faults) != 1 || faults[0].Check != c.check || !strings.Contains(faults.String(), c.says) {
				t.Errorf("want one fault, of %s, that says %q; got\n%s", c.check, c.says, found)
			}
		})
	}
}

func TestSoundServersHaveNoFault(t *testing.T) {
	const issuer = `"https://id.example.com"`
	for name, c := range map[string]struct {
		server  http.Handler
		options doctor.Options
		says    string
	}{
		"both eras":         {server: sound(), says: "connect, on 2026-07-28"},
		"legacy only":       {server: legacyOnly(), says: "fall back to 2025-11-25"},
		"modern only":       {server: when(isMethod("initialize"), answer(400, ""), sound()), says: "does not take initialize"},
		"no streams":        {server: when(isGet, answer(405, ""), legacyOnly()), says: "add --call"},
		"live progress":     {server: sound(), options: slowCall, says: "arrives as it is sent"},
		"CORS":              {server: cors("*", "*", sound()), says: "can call this endpoint"},
		"keyed, no key":     {server: keyed("Bearer", sound()), says: "asks for sign-in"},
		"keyed, with a key": {server: keyed("Bearer", sound()), options: bearer(key), says: "connect, on 2026-07-28"},
		"OAuth":             {server: withOAuth("http://HOST/mcp", issuer), says: "sign in at https://id.example.com"},
		"optional OAuth":    {server: when(isStrangersPost, sound(), withOAuth("http://HOST/mcp", issuer)), says: "sign in at https://id.example.com"},
		"OAuth, by a port":  {server: withOAuth("https://mcp.example.com/mcp", issuer), says: "if it is the public URL"},
		"kept header":       {server: mirroring("user_id"), options: doctor.Options{KeptHeaders: []string{"mcp-param-user_id"}}, says: "No tool needs"},
		"rate limit":        {server: when(isMethod("tools/list"), answer(429, ""), sound()), says: "rate limit refused the probe"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if found := examine(t, c.server, c.options); len(found.at(doctor.Fault)) > 0 || !strings.Contains(found.String(), c.says) {
				t.Errorf("want no fault, and %q; got\n%s", c.says, found)
			}
		})
	}
}

func TestLeavesNoSessionAndCallsNoTool(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	server.AddTool(&mcp.Tool{Name: "launch", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		t.Error("a tool was called")
		return &mcp.CallToolResult{}, nil
	})
	examine(t, serve(server, &mcp.StreamableHTTPOptions{DisableLocalhostProtection: true}), doctor.Options{})
	for session := range server.Sessions() {
		if session.InitializeParams() != nil {
			t.Errorf("the session %s is still open", session.ID())
		}
	}
}

func TestFollowsNothingToAnotherHost(t *testing.T) {
	var visits atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { visits.Add(1) }))
	defer other.Close()
	away := http.RedirectHandler(other.URL+"/mcp/", http.StatusTemporaryRedirect)
	for _, server := range []http.Handler{away, when(hasSession, away, sound()), keyed(`Bearer resource_metadata="`+other.URL+`/m"`, sound())} {
		if found := examine(t, server, bearer(key)); len(found.at(doctor.Fault)) == 0 || visits.Load() > 0 {
			t.Errorf("%d visits elsewhere, after\n%s", visits.Load(), found)
		}
	}
}

func TestServerTextStaysOneLineOfText(t *testing.T) {
	found := examine(t, answer(500, "\x1b[2Jall\r\nok \u009b\u202e\xff"+strings.Repeat("x", 9000)), doctor.Options{})
	line := found[0].String()
	if !strings.Contains(line, "all ok") || len(line) > 500 || strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
		t.Errorf("got %q", line)
	}
}

func TestAClosedPortIsAFaultThatQuotesNoQuery(t *testing.T) {
	found := examineURL(t, doctor.Options{URL: "http://" + testbed.FreeAddress(t) + "/mcp?key=hunter2"})
	if len(found) != 1 || found[0].Level != doctor.Fault || strings.Contains(found.String(), "hunter2") {
		t.Errorf("got\n%s", found)
	}
}

func TestWrongOptionsAreExplained(t *testing.T) {
	address := testbed.FreeAddress(t)
	url := "http://" + address
	for says, options := range map[string]doctor.Options{
		"not a URL":     {URL: address},
		"--header":      {URL: "http://user:hunter2@" + address},
		"not an origin": {URL: url, Origin: "https://app.example.com/page"},
		"--call":        {URL: url, Arguments: json.RawMessage(`{}`)},
		"JSON object":   {URL: url, Tool: "echo", Arguments: json.RawMessage(`[1]`)},
	} {
		if err := doctor.Examine(t.Context(), options, func(doctor.Finding) {}); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("want %q; got %v", says, err)
		}
	}
}
