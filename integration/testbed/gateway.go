package testbed

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Gateway is one mcpgate process. It trusts loopback as a proxy, so a test
// picks its caller's address with X-Forwarded-For.
type Gateway struct {
	*Process
	// Address serves the site, and Admin serves Caddy's admin API.
	Address, Admin string
	// URL is the default endpoint.
	URL string
	// Dir is the working directory, and holds the Caddyfile and Caddy's data.
	Dir string
	Env []string
}

// Directive writes an mcp_gateway block named "test". Each setting is one
// line, in which "a { b; c }" is short for a block.
func Directive(upstreams string, settings ...string) string {
	lines := strings.NewReplacer("{ ", "{\n", " }", "\n}", "; ", "\n").Replace(strings.Join(settings, "\n"))
	return fmt.Sprintf("mcp_gateway %s {\nname test\n%s\n}", upstreams, lines)
}

// StartGateway runs a site that holds one [Directive].
func StartGateway(t T, upstreams string, settings ...string) *Gateway {
	t.Helper()
	return StartSite(t, Directive(upstreams, settings...))
}

// StartSite runs the directives of one catch-all site, with further NAME=value
// environment variables.
func StartSite(t T, site string, env ...string) *Gateway {
	t.Helper()
	g := NewGateway(t, env...)
	g.WriteSite(t, site)
	g.Restart(t)
	return g
}

// NewGateway picks addresses and a directory, for a test that writes its own
// Caddyfile and then calls [Gateway.Restart].
func NewGateway(t T, env ...string) *Gateway {
	t.Helper()
	Binary(t) // first, since a port does not stay free through a build
	g := &Gateway{Address: FreeAddress(t), Admin: FreeAddress(t), Dir: t.TempDir()}
	g.URL = "http://" + g.Address + "/mcp"
	g.Env = append(append(os.Environ(), "XDG_DATA_HOME="+g.Dir, "XDG_CONFIG_HOME="+g.Dir, "CADDY_ADMIN="+g.Admin), env...)
	return g
}

// GlobalOptions keep a test's Caddyfile on loopback.
const GlobalOptions = `{
	auto_https off
	default_bind 127.0.0.1
	servers {
		trusted_proxies static 127.0.0.1/32
		trusted_proxies_strict
	}
}
`

// WriteSite replaces the Caddyfile with one catch-all site.
func (g *Gateway) WriteSite(t T, site string) {
	t.Helper()
	g.WriteCaddyfile(t, fmt.Sprintf("%s:%s {\n%s\n}\n", GlobalOptions, Port(g.Address), site))
}

// WriteCaddyfile replaces the whole Caddyfile.
func (g *Gateway) WriteCaddyfile(t T, text string) {
	t.Helper()
	WriteFile(t, filepath.Join(g.Dir, "Caddyfile"), text)
}

// Restart kills the process if it runs, and starts it on the Caddyfile.
func (g *Gateway) Restart(t T) {
	t.Helper()
	if g.Process != nil {
		g.Kill()
	}
	process := Start(t, g.Command(t, "run", "--config", "Caddyfile"), g.Address)
	g.Process = process
	t.Cleanup(func() {
		for _, sign := range []string{"WARNING: DATA RACE", "panic serving", "panic:"} {
			if _, report, found := strings.Cut(process.Log(), sign); found {
				t.Fatalf("the gateway's log has: %s%.4000s", sign, report)
			}
		}
	})
}

// Reload loads the Caddyfile again, changed or not.
func (g *Gateway) Reload(t T) {
	t.Helper()
	g.Run(t, "reload", "--force", "--config", "Caddyfile")
	client.CloseIdleConnections() // Caddy is closing them too, and a request could cross with that
}

// Command returns mcpgate with args, in this gateway's directory and environment.
func (g *Gateway) Command(t T, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(Binary(t), args...)
	cmd.Dir, cmd.Env = g.Dir, g.Env
	return cmd
}

// Try runs a command against this gateway, whether or not it succeeds.
func (g *Gateway) Try(t T, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	var out, errOut bytes.Buffer
	cmd := g.Command(t, args...)
	cmd.Stdout, cmd.Stderr = &out, &errOut
	err = cmd.Run()
	return strings.TrimSpace(out.String()), errOut.String(), err
}

// Run runs a command that must succeed, and returns its standard output.
func (g *Gateway) Run(t T, args ...string) string {
	t.Helper()
	stdout, stderr, err := g.Try(t, args...)
	if err != nil {
		t.Fatalf("mcpgate %s: %v\n%s", strings.Join(args, " "), err, stderr)
	}
	return stdout
}

// EditCaddyfile replaces the first old in the Caddyfile.
func (g *Gateway) EditCaddyfile(t T, old, with string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(g.Dir, "Caddyfile"))
	if err != nil || !bytes.Contains(text, []byte(old)) {
		t.Fatalf("the Caddyfile has no %q: %v", old, err)
	}
	g.WriteCaddyfile(t, strings.Replace(string(text), old, with, 1))
}
