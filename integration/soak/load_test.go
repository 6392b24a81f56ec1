package soak

import (
	"net/netip"
	"strings"
	"sync"
	"testing"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

const memoryCap = 1 << 30

// load is a crowd of callers who all misbehave in one way, at once.
type load struct {
	name    string
	callers int
	behave  func(*connection)
}

var loads = []load{
	// Enough of them to fill the memory that the gateway sets aside for bodies.
	{"slow senders", 1100, (*connection).sendSlowly},
	{"4 MB bodies of text", 1000, sendLarge(`"` + strings.Repeat("a", 4_000_000) + `"`)},
	{"4 MB bodies of numbers", 1000, sendLarge("[" + strings.Repeat("0,", 2_000_000) + "0]")},
	// Each of these also ties up megabytes of socket buffers in the kernel.
	{"unread streams", 100, stopReading("events")},
	{"unread 16 MiB results", 100, stopReading("image")},
}

// crowds give the address of a load's nth caller.
var crowds = map[string]func(n int) netip.Addr{
	"one address":    func(int) netip.Addr { return address(0) },
	"many addresses": address,
}

func TestLoads(t *testing.T) {
	skipUnlessAsked(t)
	for _, l := range loads {
		for crowd, addressOf := range crowds {
			t.Run(l.name+" from "+crowd, func(t *testing.T) {
				// With burst on, most of one address's crowd would be turned away unread.
				g := startGateway(t, startUpstream(t).address, "burst off", "limit requests 100000/1m")
				testbed.Eventually(t, patience, "the gateway has its catalogue", func() bool {
					return strings.HasPrefix(g.Post(t, testbed.Call("echo")).Last().Text(), "Input validation error:")
				})
				start := measure(t, g)

				small, large := startBystander(t, g, smallCall), startBystander(t, g, largeCall)
				l.run(t, g, addressOf)
				small.leave(t)
				large.leave(t)

				if end := awaitReturn(t, g, start); end.peakResident > memoryCap {
					t.Errorf("the gateway grew past %d MiB", memoryCap/mebibyte)
				}
			})
		}
	}
}

func (l load) run(t *testing.T, g *testbed.Gateway, addressOf func(int) netip.Addr) {
	var running, assembled sync.WaitGroup
	var connections []*connection
	for n := range l.callers {
		connections = append(connections, connect(t, g, addressOf(n), &assembled))
	}
	for _, c := range connections {
		running.Go(func() {
			defer c.Close()
			l.behave(c)
		})
	}
	running.Wait()

	endings := map[string]int{}
	for _, c := range connections {
		endings[c.ending]++
	}
	t.Logf("the crowd got %v", endings)
	if endings[noReply] > 0 {
		t.Errorf("%d of the crowd were left hanging", endings[noReply])
	}
}
