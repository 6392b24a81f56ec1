package gateway

import (
	"net/http"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/mcpgate/mcpgate/gateway/activity"
	"github.com/mcpgate/mcpgate/gateway/auth"
	"github.com/mcpgate/mcpgate/gateway/hold"
	"github.com/mcpgate/mcpgate/gateway/limit"
	"github.com/mcpgate/mcpgate/gateway/message"
	"github.com/mcpgate/mcpgate/gateway/upstream"
)

// ServeHTTP takes a request once from top to bottom: its route's steps, then
// one place that writes a refusal and one that records the call.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := g.newCall(w, r)
	defer c.finish()
	for _, step := range g.routes.find(r) {
		if refusal := step(c); refusal != nil {
			c.refuse(refusal)
			return
		}
	}
}

// step is a check, which returns nothing or a refusal and neither writes nor
// logs; or it is the last step of a route, which answers.
type step func(*call) *refusal

// endpoint is the way of an MCP request. The first check that fails decides
// the answer, so this order is part of what clients can rely on.
var endpoint = []step{
	(*call).checkBurst,
	onPost((*call).checkFormPost),
	(*call).checkSwitch,
	(*call).checkMethod,
	(*call).checkHost,
	(*call).checkCredential,
	onPost((*call).checkContentType),
	onPost((*call).checkDeclaredSize),
	(*call).checkOrigin,
	onPost((*call).checkAccept),
	(*call).checkOpen,
	(*call).checkRate,
	onPost((*call).checkActualSize),
	onPost((*call).checkBody),
	onPost((*call).checkEnvelope),
	(*call).checkSession,
	onPost((*call).checkTools),
	(*call).forward,
}

func onPost(check step) step {
	return func(c *call) *refusal {
		if c.r.Method != http.MethodPost {
			return nil
		}
		return check(c)
	}
}

// call is one HTTP request, and all that is learnt about it on its way.
type call struct {
	g     *Gateway
	w     http.ResponseWriter
	r     *http.Request
	start time.Time
	span  trace.Span

	// Who calls.
	peer       Peer
	caller     limit.Caller
	identity   *auth.Identity // nil unless a credential was verified
	credential string
	session    upstream.Session
	client     string
	origin     string // empty unless the request has one that is allowed

	// What they sent. The body is read at most once, by whichever step first needs it.
	accepts         accepts
	bytes           hold.Buffer
	readErr         error
	body            message.Body
	fault           *message.Fault
	wasRead, modern bool
	// bytesInUse says that the transport may yet read them.
	bytesInUse bool

	// What it costs.
	// metered says that the reply tells how the caller's limits stand.
	metered, charged bool
	open             []limit.Draw
	draws            []limit.Draw
	receipt          limit.Receipt

	// What came of it.
	deadline time.Time // zero without a timeout
	stream   *stream
	cached   cacheUse
	status   int
	outcome  string
	refusal  *refusal

	// room spares the usual call its allocations.
	room struct {
		messages [1]message.Message
		open     [1]limit.Draw
		draws    [1]limit.Draw
		over     [1]activity.Limit
	}
}

// calls are reused, so nothing may look at one after it has finished.
var calls = sync.Pool{New: func() any { return new(call) }}

func (g *Gateway) newCall(w http.ResponseWriter, r *http.Request) *call {
	// First, so that no header can be checked and then lost on the way upstream.
	upstream.DropConnectionHeaders(r.Header)
	c := calls.Get().(*call)
	c.g, c.w, c.r, c.start, c.peer = g, w, r, time.Now(), g.peer(r)
	c.caller, c.origin, c.span = limit.Anonymous(c.peer.Address), c.allowedOrigin(), trace.SpanFromContext(r.Context())
	c.bytes.Budget = &g.state.bodies
	return c
}

// finish gives back all that the call took, and records it. It runs before the
// end of a reply is flushed, so the caller's next request finds its slots free.
func (c *call) finish() {
	c.g.state.streams.remove(c.stream)
	if c.charged {
		c.g.limiter.Release(c.draws, c.receipt)
	}
	c.g.state.counts.Release(c.open)
	c.dropBody()
	c.record()
	*c = call{}
	calls.Put(c)
}

// now reads one clock, where time.Now reads two.
func (c *call) now() time.Time { return c.start.Add(time.Since(c.start)) }

// lone returns the message of a request that is no batch, or nil.
func (c *call) lone() *message.Message {
	if c.body.Batch || len(c.body.Messages) == 0 {
		return nil
	}
	return &c.body.Messages[0]
}

// messages are the request's, or one blank if it has none that could be read.
func (c *call) messages() []message.Message {
	if len(c.body.Messages) == 0 {
		return blank
	}
	return c.body.Messages
}

var blank = []message.Message{{}}

// isIdleStream reports whether the request only listens, and so has no end of its own.
func (c *call) isIdleStream() bool {
	m := c.lone()
	return c.r.Method == http.MethodGet || m != nil && m.Method == message.Listen
}
