package deploy_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

func proxy(t *testing.T, flags ...string) *testbed.Gateway {
	t.Helper()
	return startProxy(t, testbed.NewGateway(t), testbed.Binary(t), flags...)
}

func TestTheDemoDoesWhatItsTourSays(t *testing.T) {
	testbed.Program(t, "curl", "the package curl")
	g := proxy(t, "--demo")
	awaitLog(t, g, "Ctrl+C")
	commands := regexp.MustCompile(`(?m)^    (curl .*\n.*|.* mcp .*)$`).FindAllString(g.Log(), -1)
	wants := []string{"Europa", "-31403", "arrives as it is sent", "search", "off", "on"}
	if len(commands) != len(wants) {
		t.Fatalf("want %d commands in\n%s", len(wants), g.Log())
	}
	for i, command := range commands {
		if output := run(t, g.Dir, g.Env, "sh", "-c", command); !strings.Contains(output, wants[i]) {
			t.Errorf("%s: want %q; got\n%s", command, wants[i], output)
		}
	}
	expect(t, "the limits page", g.Do(t, http.MethodGet, "/mcp/limits", ""), 200, "600")
	awaitLog(t, g, `"tool":"search"`)
}

func TestProxyGuardsAServerAndObeysTheSwitch(t *testing.T) {
	g := proxy(t, "--to", startDemo(t), "--hosts", "mcp.example.com")
	const host = "Host: mcp.example.com"
	expect(t, "a call", g.Post(t, hello, host), 200, "hello")
	expect(t, "another Host", g.Post(t, hello, "Host: other.example"), 403, "Invalid Host")
	expect(t, "the limits page", g.Do(t, http.MethodGet, "/mcp/limits", "", host), 404, "")
	g.Run(t, "mcp", "off")
	expect(t, "a call while off", g.Post(t, hello, host), 503, "-31503")

	if _, err := os.Stat(filepath.Join(g.Dir, "caddy", "autosave.json")); err == nil {
		t.Error("the proxy saved its configuration, which \"run --resume\" would pick up")
	}
}

func TestProxiesShareRedisAndShowNoPassword(t *testing.T) {
	const password = "hunter2"
	redis := testbed.StartRedis(t, "--requirepass", password)
	flags := []string{"--to", startDemo(t), "--name", "shared", "--redis", "redis://:" + password + "@" + redis.Address}
	first, second := proxy(t, flags...), proxy(t, flags...)
	expectHeader(t, first.Post(t, hello), "RateLimit-Remaining", "599")
	expectHeader(t, second.Post(t, hello), "RateLimit-Remaining", "598")

	admin := &testbed.Gateway{Address: first.Admin}
	configuration := admin.Do(t, http.MethodGet, "/config/", "")
	expect(t, "the admin API", configuration, 200, `"redis"`)
	if shown := configuration.Body + first.Run(t, "mcp", "status", "--json") + first.Log(); strings.Contains(shown, password) {
		t.Errorf("the password shows in\n%s", shown)
	}
}

func TestASecondProxyTakesAnotherAdminAddress(t *testing.T) {
	first := proxy(t, "--demo")
	second := startProxy(t, testbed.NewGateway(t, "CADDY_ADMIN="+first.Admin), testbed.Binary(t), "--to", startDemo(t))
	awaitLog(t, second, "--address")
	second.Run(t, "mcp", "off", "--address", regexp.MustCompile(`--address (\S+)`).FindStringSubmatch(second.Log())[1])
	expect(t, "the second", second.Post(t, hello), 503, "")
	expect(t, "the first", first.Post(t, hello), 200, "hello")
}

func TestProxyExplainsWrongFlags(t *testing.T) {
	busy, upstream := proxy(t, "--demo").Address, startDemo(t)
	for _, c := range []struct{ flags, says string }{
		{"", "--to localhost:3000"},
		{"--demo --to " + upstream, "one thing"},
		{"--to ftp://" + upstream, "write http://"},
		{"--demo --redis redis://:hunter2@" + upstream, "needs --name"},
		{"--demo --name a --redis redis://:hunter2%@" + upstream, "not a Redis URL"},
		{"--demo --name a --redis {env.NOT_SET}", "{env.NOT_SET} is empty"},
		{"--demo --listen 8080", "like localhost:8081"},
		{"--demo --listen " + busy, "address already in use"},
	} {
		g := testbed.NewGateway(t)
		_, stderr, err := g.Try(t, strings.Fields("mcp proxy --listen "+g.Address+" "+c.flags)...)
		if err == nil || !strings.Contains(stderr, c.says) || strings.Contains(stderr, "hunter2") {
			t.Errorf("%s: want a failure that says %q; got %v, %s", c.flags, c.says, err, stderr)
		}
	}
}

func TestSignalsEndProxyAndDemoCleanly(t *testing.T) {
	for _, command := range []string{"proxy --demo", "demo"} {
		for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
			g := testbed.NewGateway(t)
			g.Process = testbed.Start(t, g.Command(t, strings.Fields("mcp "+command+" --listen "+g.Address)...), g.Address)
			session := "Mcp-Session-Id: " + g.Post(t, testbed.Hello).Header.Get("Mcp-Session-Id")
			if idle := g.Open(t, http.MethodGet, "/mcp", nil, session, "Accept: text/event-stream"); idle.StatusCode != http.StatusOK {
				t.Fatalf("%s: the stream got %d", command, idle.StatusCode)
			}
			_ = g.Cmd.Process.Signal(signal)
			if !g.Exited(8*time.Second) || !g.Cmd.ProcessState.Success() {
				t.Errorf("%s did not end cleanly on %v:\n%s", command, signal, g.Log())
			}
		}
	}
}
