package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"runtime"

	"github.com/mcpgate/mcpgate/integration/bench/load"
	"github.com/mcpgate/mcpgate/integration/testbed"
)

// reverseProxy is Caddy's own proxy in our binary, with no checks and no log.
type reverseProxy struct{}

func (reverseProxy) String() string { return "Caddy `reverse_proxy`" }

func (reverseProxy) start(t *trial, s *stage) *proxy {
	// With the default of 32 idle connections it would keep dialing new ones.
	p := startCaddy(t, s, "reverse_proxy "+s.upstreamAddress+" {\ntransport http {\nkeepalive_idle_conns_per_host 256\n}\n}")
	p.forwards = true
	return p
}

// respond refuses without looking: the least that a request can cost inside Caddy.
type respond struct{}

func (respond) String() string { return "Caddy `respond`" }

func (respond) start(t *trial, s *stage) *proxy {
	p := startCaddy(t, s, `respond "Too many requests" 429`)
	p.plan.Want = load.Reply{Status: http.StatusTooManyRequests, Holds: "Too many requests"}
	return p
}

// startCaddy runs our binary on the proxy's core, with its log in a file.
func startCaddy(t *trial, s *stage, site string) *proxy {
	caddy := testbed.NewGateway(t, "SSL_CERT_FILE="+s.certificate.file)
	if s.clients != plainHTTP {
		site += fmt.Sprintf("\ntls %[1]q %[1]q", s.certificate.file)
	}
	caddy.WriteSite(t, site)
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
