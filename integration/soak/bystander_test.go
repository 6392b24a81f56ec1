package soak

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

// bystander makes one call over and over, from an address that no crowd has.
type bystander struct {
	stop      context.CancelFunc
	running   sync.WaitGroup
	exchanges []exchange
}

func startBystander(t *testing.T, g *testbed.Gateway, call request) *bystander {
	call.from = address(callers)
	ctx, stop := context.WithCancel(t.Context())
	b := &bystander{stop: stop}
	b.running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(pause) {
			b.exchanges = append(b.exchanges, call.send(g))
		}
	})
	return b
}

// leave fails the test unless every call was served.
func (b *bystander) leave(t *testing.T) {
	t.Helper()
	b.stop()
	b.running.Wait()
	client.CloseIdleConnections()

	printFigures(t, b.exchanges)
	failed := where(b.exchanges, func(e exchange) bool { return e.verdict != served })
	if len(failed) > 0 {
		t.Errorf("%d of the bystander's calls failed, the first with %s", len(failed), failed[0].detail)
	}
}
