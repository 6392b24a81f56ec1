// Package deploy_test runs what an operator is handed: the commands that need
// no config file, the shipped Caddyfiles, the compose stack and the packages.
package deploy_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/gateway/demo"
	"github.com/mcpgate/mcpgate/integration/testbed"
)

var hello = testbed.Call("echo", `"text":"hello"`)

func inCheckout(path string) string { return filepath.Join(testbed.Root(), path) }

func readShipped(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(inCheckout(path))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// serve runs handler until the test ends, and returns its host:port.
func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func startDemo(t *testing.T) string { return serve(t, demo.Handler()) }

// startShipped runs the Caddyfile in a directory of the checkout, as its
// comment says to, on a free port.
func startShipped(t *testing.T, dir string, env ...string) *testbed.Gateway {
	t.Helper()
	g := testbed.NewGateway(t, env...)
	g.Env = append(g.Env, "MCP_ADDRESS=:"+testbed.Port(g.Address), "MCP_BIND=127.0.0.1")
	cmd := g.Command(t, "run")
	cmd.Dir = inCheckout(dir)
	g.Process = testbed.Start(t, cmd, g.Address)
	return g
}

// startProxy runs "mcp proxy" from binary, in g's environment, until it says where it is.
func startProxy(t *testing.T, g *testbed.Gateway, binary string, flags ...string) *testbed.Gateway {
	t.Helper()
	cmd := exec.Command(binary, append([]string{"mcp", "proxy", "--listen", g.Address}, flags...)...)
	cmd.Dir, cmd.Env = g.Dir, g.Env
	g.Process = testbed.Start(t, cmd, g.Address)
	awaitLog(t, g, g.URL)
	return g
}

func awaitLog(t *testing.T, g *testbed.Gateway, text string) {
	t.Helper()
	testbed.Eventually(t, 10*time.Second, "the log has "+text, func() bool { return strings.Contains(g.Log(), text) })
}

// run returns the standard output of a command that must succeed.
func run(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s%s", program, strings.Join(args, " "), err, stdout, &stderr)
	}
	return string(stdout)
}

// expect checks a reply's status, and that its body holds text.
func expect(t *testing.T, what string, reply testbed.Reply, status int, text string) {
	t.Helper()
	if reply.Status != status || !strings.Contains(reply.Body, text) {
		t.Errorf("%s: want %d with %q; got %d %.300s", what, status, text, reply.Status, reply.Body)
	}
}

func expectHeader(t *testing.T, reply testbed.Reply, name, want string) {
	t.Helper()
	if got := reply.Header.Get(name); got != want {
		t.Errorf("%s of a %d: want %q; got %q", name, reply.Status, want, got)
	}
}
