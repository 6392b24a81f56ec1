package browser_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/integration/testbed"
)

func TestTheStatusPageFollowsTheGateway(t *testing.T) {
	hash, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	if err != nil {
		t.Fatal(err)
	}
	accounts := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"id":"key%s"}`, markup)
	}))
	redis := testbed.StartRedis(t)
	// Written in the opposite order to that in which they must run.
	g := testbed.StartSite(t, strings.Join([]string{
		testbed.Directive(startDemo(t), "keys service http://"+accounts, "limit requests 2/1h", "redis redis://"+redis.Address+" { timeout 5s }"),
		"mcp_gateway_status /ops/*",
		fmt.Sprintf("basic_auth /ops/* {\nops %s\n}", hash),
	}, "\n"))
	if r := g.Do(t, http.MethodGet, "/ops/gateway", "", "Accept: application/json"); r.Status != http.StatusUnauthorized {
		t.Fatalf("without a password: %d %.200s", r.Status, r.Body)
	}

	b := open(t, "http://ops:secret@"+g.Address+"/ops/gateway")
	b.shows("body", "Live", "Switched on", "Redis up", "None so far")
	for _, body := range []string{strings.Replace(testbed.Hello, "some-editor", markup, 1), testbed.Call("tool" + markup), testbed.Call("echo")} {
		g.Post(t, body, "Authorization: Bearer any")
	}
	b.shows(".rankings", "tool"+markup, "key"+markup, "rate_limited", "requests (refuse)")
	b.shows(".figures", "33% of calls")
	for _, mark := range []string{".plot .admitted", ".plot .refused", ".plot .median"} {
		if !evaluate[bool](b, `document.querySelector("`+mark+`").getBoundingClientRect().x > 160`) {
			t.Errorf("%s is not drawn at the recent end of its chart", mark)
		}
	}

	g.Run(t, "mcp", "off")
	redis.Kill()
	b.shows("main", "Switched off", "mcpgate mcp on", "Redis down")
	b.isSound()

	g.Kill()
	b.shows("body", "No contact", "These figures are from", "rate_limited")
	g.Restart(t)
	b.shows("#contact", "Live")
	if evaluate[bool](b, `document.body.innerText.includes("Contact is lost")`) {
		t.Error("the warning outlasts the outage")
	}
}

func TestTheStatusPageShowsOneGatewayOrAll(t *testing.T) {
	g := testbed.StartSite(t, fmt.Sprintf(`
		mcp_gateway_status /all
		mcp_gateway_status /one second
		mcp_gateway_status /none third
		mcp_gateway /a %[1]s {
			name first
		}
		mcp_gateway /b %[1]s {
			name second
		}`, startDemo(t)))
	for path, want := range map[string][]string{"/all": {"first", "second"}, "/one": {"second"}} {
		var statuses []gateway.Status
		if err := json.Unmarshal([]byte(g.Do(t, http.MethodGet, path, "", "Accept: application/json").Body), &statuses); err != nil {
			t.Fatal(err)
		}
		if !slices.EqualFunc(statuses, want, func(s gateway.Status, name string) bool { return s.Name == name }) {
			t.Errorf("%s: want %q; got %+v", path, want, statuses)
		}
	}
	if r := g.Do(t, http.MethodGet, "/none", ""); r.Status != http.StatusNotFound || !strings.Contains(r.Body, "first, second") {
		t.Errorf("a wrong name: %d %.200s", r.Status, r.Body)
	}

	b := open(t, "http://"+g.Address+"/all")
	b.shows("main", "first", "second")
	b.isSound()
}

func TestTheStatusPageIsOnlyReadAndOnlyByItsOwnNames(t *testing.T) {
	g := testbed.NewGateway(t)
	g.WriteCaddyfile(t, fmt.Sprintf("%shttp://ops.example:%[2]s, http://:%[2]s {\nmcp_gateway_status\n%s\n}",
		testbed.GlobalOptions, testbed.Port(g.Address), testbed.Directive(startDemo(t))))
	g.Restart(t)
	for _, c := range []struct {
		method, host string
		want         int
	}{
		{http.MethodGet, "ops.example", http.StatusOK},
		{http.MethodHead, "localhost:1234", http.StatusOK},
		{http.MethodGet, "[::1]", http.StatusOK},
		{http.MethodGet, "rebound.example", http.StatusForbidden},
		{http.MethodPost, "ops.example", http.StatusMethodNotAllowed},
	} {
		r := g.Do(t, c.method, "/", "", "Host: "+c.host)
		if r.Status != c.want || r.Header.Get("Cache-Control") != "no-store" || !strings.Contains(r.Header.Get("Content-Security-Policy"), "frame-ancestors 'none'") {
			t.Errorf("%s on %s: want %d, not stored or framed; got %d %v", c.method, c.host, c.want, r.Status, r.Header)
		}
	}
}
