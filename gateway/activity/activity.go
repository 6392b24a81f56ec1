// Package activity sums up an instance's calls for its status and metrics, in
// memory that no caller can grow.
package activity

import (
	"net/netip"
	"sync"
	"time"
)

// The recent past is kept as Points steps of Step each.
const (
	Step   = 10 * time.Second
	Points = 180
)

// loggedPerSecond is how many refusals of one reason are worth a line.
const loggedPerSecond = 10

// Call is one message, or one request that had none.
type Call struct {
	// Method and Tool are the caller's own words, already clipped.
	Method, Tool string
	Caller       Caller
	Outcome      string
	Refused      bool
	Duration     time.Duration
	// Listens marks an idle stream, whose duration says nothing of speed.
	Listens bool
	// Over lists the limits that the call did not fit.
	Over []Limit
}

// Caller is a key or token's id, or else an address.
type Caller struct {
	KeyID   string
	Network netip.Prefix
}

func (c Caller) String() string {
	switch {
	case c.KeyID != "":
		return c.KeyID
	case !c.Network.IsValid():
		return "unix socket"
	case c.Network.IsSingleIP():
		return c.Network.Addr().String()
	}
	return c.Network.String()
}

// Limit is a limit's name, and what it does with calls that are over it.
type Limit struct {
	Name   string `json:"name"`
	Action string `json:"action"`
}

// Activity is the calls since an instance started.
type Activity struct {
	mu        sync.Mutex
	since     time.Time
	outcomes  map[string]*outcome
	over      map[Limit]uint64
	durations Histogram
	recent    [Points]point
	tools     busiest[string]
	callers   busiest[Caller]
}

type outcome struct {
	refused  bool
	byMethod [len(methods)]uint64
	// In the Unix second that the last was in, logged were; unlogged have not been since.
	second           int64
	logged, unlogged int
}

type point struct {
	step           int64
	calls, refused uint64
	durations      Histogram
}

// New returns an empty record.
func New(now time.Time) *Activity {
	return &Activity{since: now, outcomes: map[string]*outcome{}, over: map[Limit]uint64{}}
}

// Record counts a call. It reports whether to log it too, which in a flood of
// refusals is seldom, and how many like it went unlogged before it.
func (a *Activity) Record(now time.Time, c *Call) (unlogged int, sampled bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	o := a.outcomes[c.Outcome]
	if o == nil {
		o = &outcome{refused: c.Refused}
		a.outcomes[c.Outcome] = o
	}
	o.byMethod[methodIndex(c.Method)]++
	for _, l := range c.Over {
		a.over[l]++
	}
	if c.Tool != "" {
		a.tools.add(c.Tool)
	}
	a.callers.add(c.Caller)

	p := a.pointAt(stepOf(now))
	if p.calls++; c.Refused {
		p.refused++
		return o.sample(now.Unix())
	}
	if !c.Listens {
		a.durations.add(c.Duration)
		p.durations.add(c.Duration)
	}
	return 0, true
}

func stepOf(t time.Time) int64 { return t.Unix() / int64(Step/time.Second) }

func (a *Activity) pointAt(step int64) *point {
	p := &a.recent[step%Points]
	if p.step != step {
		*p = point{step: step}
	}
	return p
}

func (o *outcome) sample(second int64) (unlogged int, sampled bool) {
	if o.second != second {
		o.second, o.logged = second, 0
	}
	if o.logged == loggedPerSecond {
		o.unlogged++
		return 0, false
	}
	unlogged, o.unlogged = o.unlogged, 0
	o.logged++
	return unlogged, true
}

// methods are the only ones that become a label. The commonest come first.
var methods = [...]string{
	"tools/call", "POST", "tools/list", "initialize", "notifications/initialized", "server/discover", "GET", "DELETE",
	"ping", "response", "prompts/list", "prompts/get", "resources/list", "resources/templates/list", "resources/read",
	"resources/subscribe", "resources/unsubscribe", "subscriptions/listen", "completion/complete", "logging/setLevel",
	"notifications/cancelled", "notifications/progress", "notifications/roots/list_changed",
	"tasks/get", "tasks/list", "tasks/result", "tasks/update", "tasks/cancel", "other",
}

func methodIndex(method string) int {
	for i := range methods {
		if methods[i] == method {
			return i
		}
	}
	return len(methods) - 1
}
