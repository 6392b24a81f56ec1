package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"

	"github.com/mcpgate/mcpgate/integration/bench/load"
	"github.com/mcpgate/mcpgate/integration/testbed"
)

// reverseProxy is Caddy's own proxy in our binary, with no checks and no log.
type reverseProxy struct {
	// env is empty, or one NAME=value.
	env string
}

func (r reverseProxy) String() string {
	return strings.TrimSuffix("Caddy `reverse_proxy`, "+r.env, ", ")
}

func (r reverseProxy) start(t *trial, s *stage) *proxy {
	// With the default of 32 idle connections it would keep dialing new ones.
	site := "reverse_proxy " + s.upstreamAddress + " {\ntransport http {\nkeepalive_idle_conns_per_host 256\n}\n}"
	p := caddySetup{site: site, env: r.env}.start(t, s)
	p.forwards = true
	return p
}

// respond refuses without looking: the least that a request can cost inside Caddy.
type respond struct{}

func (respond) String() string { return "Caddy `respond`" }

func (respond) start(t *trial, s *stage) *proxy {
	p := caddySetup{site: `respond "Too many requests" 429`}.start(t, s)
	p.plan.Want = load.Reply{Status: http.StatusTooManyRequests, Holds: "Too many requests"}
	return p
}

// caddySetup is one way to run our binary.
type caddySetup struct {
	site, env string
	// quiet leaves only warnings and errors in the log.
	quiet bool
}

// start runs the binary on the proxy's core, with its log in a file.
func (c caddySetup) start(t *trial, s *stage) *proxy {
	caddy := testbed.NewGateway(t, append(strings.Fields(c.env), "SSL_CERT_FILE="+s.certificate.file)...)
	if s.clients != plainHTTP {
		c.site += fmt.Sprintf("\ntls %[1]q %[1]q", s.certificate.file)
	}
	caddy.WriteSite(t, c.site)
	if c.quiet {
		caddy.EditCaddyfile(t, "auto_https off", "auto_https off\nlog {\nlevel WARN\n}")
	}
	caddy.Process = testbed.Start(t, t.cores.Pin(caddy.Command(t, "run", "--config", "Caddyfile")), caddy.Address)
	return &proxy{process: processOf(caddy.Process), caddy: caddy, plan: s.plan(caddy.Address)}
}

// admin returns a page of Caddy's admin API.
func (p *proxy) admin(path string) ([]byte, error) {
	response, err := http.Get("http://" + p.caddy.Admin + path)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the admin API answered %s with %s", path, response.Status)
	}
	return io.ReadAll(response.Body)
}

func (p *proxy) collectGarbage() {
	for range 2 { // what lies in a sync.Pool outlives one collection
		must(p.admin("/debug/pprof/heap?gc=1"))
	}
}

func (p *proxy) memStats() runtime.MemStats {
	var vars struct{ MemStats runtime.MemStats }
	check(json.Unmarshal(must(p.admin("/debug/vars")), &vars))
	return vars.MemStats
}
