package clients

import (
	"net/http"
	"testing"
	"time"
)

func TestClientsCarryOnAfterTheKillSwitch(t *testing.T) {
	forEach(t, everyKind, func(t *testing.T, k kind) {
		g := startGateway(t, startFixture(t, k.revision))
		c := k.connect(t, g.URL)

		g.Run(t, "mcp", "off", "--retry-after", "10s")
		k.wantRefused(t, c.call("test_simple_text", none), http.StatusServiceUnavailable, "switched off")
		time.Sleep(3 * time.Second) // in which clients try to open their streams again
		g.Run(t, "mcp", "on")
		wantServed(t, c)
	})
}
