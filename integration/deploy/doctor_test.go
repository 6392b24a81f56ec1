package deploy_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/gateway/demo"
	"github.com/mcpgate/mcpgate/integration/testbed"
)

// examine runs the doctor, and checks its verdict and that it says each of says.
func examine(t *testing.T, g *testbed.Gateway, healthy bool, flags []string, says ...string) {
	t.Helper()
	stdout, stderr, err := g.Try(t, append([]string{"mcp", "doctor", g.URL}, flags...)...)
	if (err == nil) != healthy || !healthy && err.Error() != "exit status 1" {
		t.Errorf("doctor %v: %v\n%s\n%s", flags, err, stdout, stderr)
	}
	for _, text := range says {
		if !strings.Contains(stdout+stderr, text) {
			t.Errorf("doctor %v: want %q in\n%s\n%s", flags, text, stdout, stderr)
		}
	}
}

func TestDoctorFindsNoFaultInOurGateway(t *testing.T) {
	upstream := startDemo(t)
	thorough := []string{"--call", "count", "--arguments", `{"pause_ms":200}`}
	allWell := []string{"on 2025-11-25", "on 2026-07-28", "Host is not served", "Origin is refused", "can call this endpoint", "no redirect", "starts at once", "as it is sent"}

	t.Run("defaults", func(t *testing.T) {
		examine(t, testbed.StartGateway(t, upstream), true, thorough, allWell...)
	})
	t.Run("POST only", func(t *testing.T) {
		examine(t, testbed.StartGateway(t, upstream, "http_methods POST", "accept strict", "origins https loopback"), true, thorough, allWell...)
	})
	t.Run("keys", func(t *testing.T) {
		g := testbed.StartGateway(t, upstream, "keys file keys.json")
		examine(t, g, true, nil, "asks for sign-in", "can call this endpoint")
		key := g.Run(t, "mcp", "key", "create", "--account", "test")
		examine(t, g, true, append(thorough, "--header", "Authorization: Bearer "+key), allWell...)
	})
	t.Run("oauth", func(t *testing.T) {
		issuer := "http://" + serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_ = json.NewEncoder(w).Encode(struct {
				Issuer string `json:"issuer"`
				Keys   string `json:"jwks_uri"`
			}{"http://" + r.Host, "http://" + r.Host + "/keys"})
		}))
		g := testbed.NewGateway(t)
		g.WriteSite(t, testbed.Directive(upstream, "oauth "+issuer+" { resource "+g.URL+" }"))
		g.Restart(t)
		examine(t, g, true, nil, "Clients sign in at "+issuer)
	})
}

func TestDoctorsFixForARefusedHostWorks(t *testing.T) {
	server := demo.Handler()
	upstream := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.Host, "localhost:") {
			http.Error(w, "Invalid Host header", http.StatusMisdirectedRequest)
			return
		}
		server.ServeHTTP(w, r)
	}))
	const fix = "upstream_host localhost:3000"
	examine(t, testbed.StartGateway(t, upstream), false, nil, fix, "found 1 fault")
	examine(t, testbed.StartGateway(t, upstream, fix), true, nil)
}

func TestDoctorFindsWhatAPlainProxyLacks(t *testing.T) {
	g := testbed.StartSite(t, "reverse_proxy "+startDemo(t)+" {\nheader_up Host {upstream_hostport}\nresponse_buffers 1MB\n}")
	examine(t, g, false, []string{"--timeout", "3s"}, "Any Host is served", "Any Origin is served", "no response_buffers")
}

func TestDoctorQuotesNoMalformedHeader(t *testing.T) {
	g := testbed.NewGateway(t)
	_, stderr, err := g.Try(t, "mcp", "doctor", g.URL, "--header", "Bearer hunter2")
	if err == nil || !strings.Contains(stderr, "not a header") || strings.Contains(stderr, "hunter2") {
		t.Errorf("got %v, %s", err, stderr)
	}
}
