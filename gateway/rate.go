package gateway

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway/hold"
	"github.com/mcpgate/mcpgate/gateway/limit"
	"github.com/mcpgate/mcpgate/gateway/message"
)

// limits are the configured rules, and those that follow from them. The names
// of the latter hold a colon, which no configured name can.
type limits struct {
	configured []*limit.Rule
	// housekeeping is the second allowance: a caller at its limit can still
	// cancel, answer and close.
	housekeeping *limit.Rule
	// wrongKeys is the requests limit, as an address meets it.
	wrongKeys *limit.Rule

	// These count on one instance.
	burst, open, openHousekeeping, lookups *limit.Rule
}

func newLimits(cfg *config.Gateway, memory *limit.Memory) (ls limits) {
	for _, l := range cfg.Limits {
		ls.configured = append(ls.configured, limit.NewRule(l, memory))
	}
	refusing := func(name string, rate config.Rate, per config.Per, from []config.Range) *limit.Rule {
		return limit.NewRule(config.Limit{Name: name, Rate: rate, Per: per, From: from, Over: config.OverRefuse}, memory)
	}
	open := config.Rate{Count: cfg.MaxOpen.Count}
	ls.burst = refusing(":burst", cfg.Burst.Rate, config.PerAddress, cfg.Burst.From)
	ls.open = refusing(":open", open, config.PerCaller, cfg.MaxOpen.From)
	ls.openHousekeeping = refusing(":open:housekeeping", open, config.PerCaller, cfg.MaxOpen.From)
	ls.lookups = refusing(":lookups", config.Rate{Count: 1}, config.PerAddress, nil)

	requests := cfg.Limits[0]
	second := requests
	second.Name, second.Methods, second.Tools = "requests:housekeeping", nil, nil
	if second.Per == config.PerAll {
		second.Per = config.PerCaller
	}
	if second.Over == config.OverDegrade { // there is no work to make cheaper
		second.Over = config.OverLog
	}
	ls.housekeeping = limit.NewRule(second, memory)

	if requests.Rate.Window == 0 { // guessing keys is limited even where calls are not
		requests.Rate, requests.From = config.DefaultRequests, nil
	}
	if requests.Per == config.PerAddress { // valid keys draw on that count, and must not pay for their neighbours
		requests.Name = "requests:wrong-keys"
	}
	ls.wrongKeys = refusing(requests.Name, requests.Rate, config.PerAddress, requests.From)
	ls.wrongKeys.RetryAfter = requests.RetryAfter
	return ls
}

func (c *call) checkBurst() *refusal {
	draws := c.g.limits.burst.AppendDraw(c.room.draws[:0], &c.caller, 1)
	c.g.state.counts.Charge(c.start, draws)
	if over := limit.Refused(draws); over != nil {
		wait := over.Seconds()
		return overBurst.because("Too many requests from this address; retry after " + strconv.Itoa(wait) + " seconds.").wait(wait)
	}
	return nil
}

// checkOpen comes before the body is read, so that it bounds slow senders too.
func (c *call) checkOpen() *refusal {
	c.metered = true
	if c.takeOpenSlot(c.g.limits.open) {
		return nil
	}
	if c.readForID(); c.isHousekeeping() && !c.isIdleStream() && c.takeOpenSlot(c.g.limits.openHousekeeping) {
		return nil
	}
	return refuseOpen()
}

func refuseOpen() *refusal {
	return tooManyOpen.because("Too many requests and streams are open at once (max_open); close some, then retry.").wait(1)
}

func (c *call) takeOpenSlot(rule *limit.Rule) bool {
	draws := rule.AppendDraw(c.room.open[:0], &c.caller, 1)
	if c.g.state.counts.Charge(c.start, draws); limit.Refused(draws) != nil {
		return false
	}
	c.open = draws
	return true
}

func (c *call) checkRate() *refusal {
	if c.readBody(); errors.Is(c.readErr, hold.ErrNoRoom) {
		return refuseNoRoom() // our shortage, so it costs the caller nothing
	}
	draws := c.owed()
	for i := range draws {
		if d := &draws[i]; d.Refuses && d.Cost > d.Count {
			return notJSONRPC.becausef("The batch has %d messages under the limit %q, which never admits more than %d; split it.", d.Cost, d.Rule.Name, d.Count)
		}
	}
	var err error
	if c.receipt, err = c.g.limiter.Charge(c.now, draws); err != nil {
		c.metered = false
		return refuseUncounted()
	}
	if c.draws, c.charged = draws, limit.Refused(draws) == nil; c.charged {
		return nil
	}
	refusal, m := refuseOver(draws), c.lone()
	plainly := slices.ContainsFunc(draws, func(d limit.Draw) bool { return d.Over && d.Rule.Over == config.OverRefuse })
	if !plainly && m != nil && m.Kind == message.Request && m.Method == message.CallTool {
		refusal.reason = overToolLimit
		refusal.text = fmt.Sprintf("Rate limit exceeded for the tool %s; retry after %d seconds.", message.Clip(m.Target), refusal.retryAfter)
	}
	return refusal
}

// refuseOver is the refusal for draws of which one is refused.
func refuseOver(draws []limit.Draw) *refusal {
	wait := limit.Refused(draws).Seconds()
	return overLimit.because("Rate limit exceeded; retry after " + strconv.Itoa(wait) + " seconds.").wait(wait)
}

func refuseUncounted() *refusal {
	return cannotCount.because("The gateway cannot count requests now; retry in a few seconds.").wait(5)
}

// owed is what the request costs each limit.
func (c *call) owed() []limit.Draw {
	draws := c.room.draws[:0]
	if second := c.g.limits.housekeeping; c.isHousekeeping() {
		if second.Rate.IsConcurrent() && c.isIdleStream() {
			return draws
		}
		return second.AppendDraw(draws, &c.caller, 1)
	}
	messages := c.messages()
	if c.modern && c.body.Batch { // like any body that is refused, it costs one
		messages = blank
	}
	for _, rule := range c.g.limits.configured {
		cost := 0
		for i := range messages {
			if rule.Covers(&messages[i]) {
				cost++
			}
		}
		if cost > 0 {
			draws = rule.AppendDraw(draws, &c.caller, cost)
		}
	}
	return draws
}

func (c *call) isHousekeeping() bool {
	m := c.lone()
	return c.r.Method != http.MethodPost || m != nil && m.IsHousekeeping()
}

// lookAtLimits finds how the caller stands, for a reply that was not charged.
func (c *call) lookAtLimits() {
	draws := c.owed()
	for i := range draws {
		draws[i].Cost = 0
	}
	if _, err := c.g.limiter.Charge(c.now, draws); err == nil {
		c.draws = draws
	}
}
