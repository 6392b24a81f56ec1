package gateway

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

func TestCallersBehindDockersNATAreNoticedOnce(t *testing.T) {
	bridge, original := netip.MustParseAddr("172.20.0.1"), defaultRoute
	defaultRoute = func() netip.Addr { return bridge }
	t.Cleanup(func() { defaultRoute = original })

	core, lines := observer.New(zap.WarnLevel)
	g := &Gateway{log: zap.New(core)}
	for _, step := range []struct {
		address  netip.Addr
		warnings int
	}{{bridge.Next(), 0}, {bridge, 1}, {bridge, 1}} {
		g.hints.limited(&call{g: g, r: httptest.NewRequest(http.MethodPost, "/mcp", nil), peer: Peer{Address: step.address}})
		if got := lines.FilterMessageSnippet("Docker").Len(); got != step.warnings {
			t.Fatalf("after limiting %v there are %d warnings", step.address, got)
		}
	}
}
