package gateway

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/mcpgate/mcpgate/gateway/hold"
	"github.com/mcpgate/mcpgate/gateway/limit"
	"github.com/mcpgate/mcpgate/gateway/upstream"
)

// maxReply bounds a reply, or an event, that a setting needs to read.
const maxReply = 32 << 20

// errUnusable marks a reply that arrived but cannot be passed on.
var errUnusable = errors.New("the upstream's reply is unusable")

var noTransform = []string{"no-store, no-transform"} // keeps compression from holding events back

// relay passes a reply on, and reads no more of it than the settings need.
func (c *call) relay(reply *upstream.Response) *refusal {
	if location, ok := reply.Redirect(); ok && c.isInternal(reply, location.Host) {
		return c.refuseFailure(fmt.Errorf("%w: it redirects to a path on %s; give the upstream's URL with the path of its endpoint", errUnusable, location.Host), badReply)
	}
	if reply.Status/100 != 2 {
		return c.relayBytes(reply)
	}
	c.cached.note(reply.Header)
	ruled := c.hasRules()
	isStream := isEventStream(reply.Header)
	unwraps := isStream && c.r.Method == http.MethodPost && !c.accepts.events
	source, err := reply.Decoded()

	switch {
	case !ruled && !unwraps && (!isStream || err != nil):
		if isStream {
			c.watch(reply)
		}
		return c.relayBytes(reply)
	case err != nil:
		return c.refuseFailure(unusable(err), badReply)
	}
	delete(reply.Header, "Content-Encoding")
	switch {
	case unwraps:
		return c.unwrapEvents(reply, source)
	case isStream:
		c.relayEvents(reply, source, ruled)
		return nil
	}
	return c.relayJSON(reply, source)
}

func isEventStream(header http.Header) bool {
	values := header["Content-Type"]
	return len(values) > 0 && mediaType(values[0]) == typeEvents
}

// relayJSON reads a whole reply, and holds it to the rules.
func (c *call) relayJSON(reply *upstream.Response, source io.Reader) *refusal {
	held := c.newBuffer()
	defer held.Release()
	if reply.Length > maxReply {
		return c.refuseFailure(hold.ErrTooLarge, badReply)
	}
	if err := held.ReadAll(source, reply.Length, maxReply); err != nil {
		return c.refuseFailure(err, badReply)
	}
	body, err := c.applyRules(held.Bytes)
	if err != nil {
		return c.refuseFailure(err, badReply)
	}
	c.relayWhole(reply, body)
	return nil
}

// relayWhole sends the reply's head with a body that we hold.
func (c *call) relayWhole(reply *upstream.Response, body []byte) {
	c.relayHead(reply, int64(len(body)))
	_, _ = c.w.Write(body)
}

// relayHead sends the upstream's status and headers, but for those that are
// ours to set or that describe the way to the upstream.
func (c *call) relayHead(reply *upstream.Response, length int64) {
	upstream.DropConnectionHeaders(reply.Header)
	header := c.w.Header()
	header["Content-Type"] = nil // or net/http would guess one
	hasOwnLimits := c.metered && limit.Tightest(c.draws) != nil
	for name, values := range reply.Header {
		switch {
		case name == "Content-Length", name == "Date", name == "Server", name == "Alt-Svc", name == "Cache-Control",
			upstream.IsHopByHop(name), strings.HasPrefix(name, "Access-Control-"),
			hasOwnLimits && strings.HasPrefix(name, "Ratelimit"):
		case name == "Location", name == "Content-Location", name == "Www-Authenticate":
			header[name] = c.published(reply, values)
		case name == "Vary":
			header[name] = append(header[name], values...)
		default:
			header[name] = values
		}
	}
	cacheControl := noStore
	if isEventStream(header) {
		cacheControl, header["X-Accel-Buffering"] = noTransform, unbuffered
	}
	c.writeHead(reply.Status, length, cacheControl)
}

// isInternal reports whether a client could neither use a host, nor should see it.
func (c *call) isInternal(reply *upstream.Response, host string) bool {
	return !strings.EqualFold(host, c.r.Host) && (reply.IsOwn(host) || upstream.IsInternal(host))
}

// published puts our own address in place of the one that the upstream knows itself by.
func (c *call) published(reply *upstream.Response, values []string) []string {
	for i := range values {
		values[i] = reply.ReplaceOwn(values[i], c.publicBase())
	}
	return values
}

var unbuffered = []string{"no"}

func (c *call) newBuffer() hold.Buffer {
	return hold.Buffer{Budget: &c.g.state.bodies, Owner: c.caller.Self}
}
