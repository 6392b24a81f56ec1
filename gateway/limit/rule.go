package limit

import (
	"net/netip"
	"time"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway/message"
)

// Caller is who sent a request, in each of the ways that a limit may count it.
type Caller struct {
	Address netip.Addr
	// Network is the address's subject. Self and Account are the verified
	// credential's, or else Network too.
	Network, Self, Account Subject
	Plan                   string
}

// Anonymous returns the caller at an address, before any credential is verified.
func Anonymous(address netip.Addr) Caller {
	network := AddressSubject(address)
	return Caller{Address: address, Network: network, Self: network, Account: network}
}

// Rule is one configured limit.
type Rule struct {
	config.Limit
	counter *Counter
}

// NewRule binds a limit, with its defaults, to its counter in memory.
func NewRule(l config.Limit, memory *Memory) *Rule {
	window := "concurrent"
	if l.Rate.Window > 0 {
		window = config.Duration(l.Rate.Window).String()
	}
	return &Rule{Limit: l, counter: memory.Counter(l.Name+":"+window, l.Rate.Window)}
}

// Covers reports whether the rule counts a message.
func (r *Rule) Covers(m *message.Message) bool {
	return (len(r.Methods) == 0 || r.Methods.Match(m.Method)) &&
		(len(r.Tools) == 0 || m.Method == message.CallTool && r.Tools.Match(m.Target)) &&
		(m.Method != message.Listen || !r.Rate.IsConcurrent())
}

// AppendDraw appends what cost means for a caller, unless the rule is off for it.
func (r *Rule) AppendDraw(draws []Draw, c *Caller, cost int) []Draw {
	count := r.countFor(c)
	if count == config.Off {
		return draws
	}
	return append(draws, Draw{
		Rule: r, Counter: r.counter, Subject: r.subjectOf(c),
		Count: int(count), Cost: cost, Refuses: r.Over.Refuses(),
	})
}

func (r *Rule) countFor(c *Caller) config.Count {
	for _, p := range r.Plans {
		if p.Plan == c.Plan {
			return p.Count
		}
	}
	count, narrowest := r.Rate.Count, -1
	for _, from := range r.From {
		if from.CIDR.Bits() > narrowest && from.CIDR.Contains(c.Address) {
			count, narrowest = from.Count, from.CIDR.Bits()
		}
	}
	return count
}

func (r *Rule) subjectOf(c *Caller) Subject {
	switch r.Per {
	case config.PerAddress:
		return c.Network
	case config.PerAccount:
		return c.Account
	case config.PerAll:
		return Everyone
	}
	return c.Self
}

// Seconds is the wait that a client is told, for Retry-After if the draw is
// over and for RateLimit-Reset in any case.
func (d *Draw) Seconds() int {
	wait := d.Reset
	if d.Over {
		wait = max(d.Wait, time.Duration(d.Rule.RetryAfter))
	}
	return max(int((wait+time.Second-1)/time.Second), 1)
}
