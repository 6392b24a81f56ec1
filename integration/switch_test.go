package integration

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

func becomes(t *testing.T, g *testbed.Gateway, status int, headers ...string) {
	t.Helper()
	testbed.Eventually(t, 2*time.Second, "the gateway follows the change", func() bool { return g.Post(t, echo, headers...).Status == status })
}

func TestTheSwitchEndsStreamsAndOutlivesARestart(t *testing.T) {
	t.Parallel()
	g, _ := start(t, stallSearches)
	idle, call := listen(t, g), g.Open(t, http.MethodPost, "/mcp", strings.NewReader(search))
	g.Reload(t)
	g.Run(t, "mcp", "off", "--retry-after", "10m")
	equal(t, "the idle stream", ends(t, idle).Body, "retry: 600000\n\n")
	refused(t, ends(t, call), 200, -31503)

	g.Restart(t)
	equal(t, "the wait", retryAfter(t, g.Post(t, echo)), 10*time.Minute)
	equal(t, "discovery", g.Do(t, http.MethodGet, "/.well-known/oauth-authorization-server", "").Status, 404)
	g.Run(t, "mcp", "on", "--gateway", "test")
	g.Restart(t)
	served(t, g.Post(t, echo))
}

func TestOnCannotLiftTheConfiguration(t *testing.T) {
	t.Parallel()
	g, _ := start(t, testbed.AsEvents, "docs https://example.com")
	idle := listen(t, g)
	g.EditCaddyfile(t, "docs https://example.com", "switched_off 90s")
	g.Reload(t)
	ends(t, idle)
	_, stderr, err := g.Try(t, "mcp", "on")
	equal(t, "failure", err != nil, true)
	contains(t, stderr, "switched_off")
	equal(t, "the wait", retryAfter(t, g.Post(t, echo)), 90*time.Second)
}

func TestTheSwitchIsSharedThroughOutages(t *testing.T) {
	t.Parallel()
	redis := testbed.StartRedis(t)
	setting := "redis " + redis.URL + patient
	pair := startSeveral(t, 2, testbed.AsEvents, setting)
	idle := listen(t, pair[1])
	pair[0].Run(t, "mcp", "off")
	ends(t, idle)

	redis.Restart(t) // empty
	testbed.Eventually(t, 5*time.Second, "the switch is restored", func() bool { return redis.Client.Exists(t.Context(), "mcpgate:test:switch").Val() == 1 })
	newcomer, _ := start(t, testbed.AsJSON, setting)
	refused(t, newcomer.Post(t, echo), 503, -31503)

	redis.Kill()
	_, stderr, err := pair[1].Try(t, "mcp", "on")
	equal(t, "failure", err != nil, true)
	contains(t, stderr, "this instance only")
	served(t, pair[1].Post(t, echo))
	pair[0].Restart(t)
	refused(t, pair[0].Post(t, echo), 503, -31503)

	redis.Restart(t)
	testbed.Eventually(t, 7*time.Second, "the later change wins", func() bool { return pair[0].Post(t, echo).Status == 200 })
}

func TestNamesKeepGatewaysApart(t *testing.T) {
	t.Parallel()
	up := testbed.StartUpstream(t, testbed.AsJSON)
	g := testbed.StartSite(t, testbed.Directive("/other "+up.Address, "name other", "path /other")+"\n"+testbed.Directive(up.Address))
	_, stderr, _ := g.Try(t, "mcp", "off")
	contains(t, stderr, "other, test")
	g.Run(t, "mcp", "off", "--gateway", "other")
	refused(t, g.Do(t, http.MethodPost, "/other", echo), 503, -31503)
	served(t, g.Post(t, echo))
}

func TestValidatingAConfigurationLeavesTheSharedSwitchAlone(t *testing.T) {
	t.Parallel()
	redis := testbed.StartRedis(t)
	g, _ := start(t, testbed.AsJSON, "max_batch 2")
	g.Run(t, "mcp", "off")
	g.Kill()
	g.EditCaddyfile(t, "max_batch 2", "redis "+redis.URL)
	g.Run(t, "validate", "--config", "Caddyfile")
	equal(t, "switches in Redis", redis.Client.Exists(t.Context(), "mcpgate:test:switch").Val(), 0)
}
