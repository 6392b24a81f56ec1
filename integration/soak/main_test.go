package soak

import (
	"flag"
	"log"
	"os"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

var duration = flag.Duration("soak", 0, "how long to soak, such as 10m; without it nothing here runs")

const (
	// patience is reached only by something that hangs.
	patience = 30 * time.Second
	// noMemoryLimit keeps Caddy from setting one, so the collector gets no help.
	noMemoryLimit = "GOMEMLIMIT=off"
	mebibyte      = 1 << 20
)

// TestMain also lets the test binary be an upstream, so that one can be killed.
func TestMain(m *testing.M) {
	if address := os.Getenv(addressVariable); address != "" {
		log.Fatal(serveUpstream(address, os.Getenv(journalVariable)))
	}
	m.Run()
}

func skipUnlessAsked(t *testing.T) {
	if *duration == 0 {
		t.Skip("give a duration to run this: -soak 10m")
	}
}

// startGateway runs a gateway with every rule on that reads a request or a reply.
func startGateway(t *testing.T, upstreams string, settings ...string) *testbed.Gateway {
	t.Helper()
	rules := []string{"tools { validate; deny secret }", "max_result 64000", "cache_lists 2s"}
	return testbed.StartSite(t, testbed.Directive(upstreams, append(rules, settings...)...), noMemoryLimit)
}
