package gateway

import (
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/gateway/hold"
	"github.com/mcpgate/mcpgate/gateway/message"
)

const (
	bodyTime = 30 * time.Second
	// A request that is refused anyway is read only for its id: for as long as
	// it keeps coming, but briefly.
	refusedStall, refusedTime = time.Second, 5 * time.Second
	// skipTime is the wait for a body that is not wanted at all.
	skipTime = 250 * time.Millisecond
	// firstBytes is how far a body that is declared too large is searched for its id.
	firstBytes = 64 << 10
)

func (c *call) checkDeclaredSize() *refusal {
	if c.r.ContentLength > int64(c.g.cfg.MaxBody) {
		return c.refuseSize()
	}
	return nil
}

func (c *call) checkActualSize() *refusal {
	switch err := c.readErr; {
	case err == nil:
		return nil
	case errors.Is(err, hold.ErrTooLarge):
		return c.refuseSize()
	case errors.Is(err, hold.ErrNoRoom):
		return refuseNoRoom()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return tooSlow.becausef("The body was not complete after %v; send it without pausing.", bodyTime)
	}
	return notJSON.because("The body broke off; send all of it.")
}

func (c *call) refuseSize() *refusal {
	limit := c.g.cfg.MaxBody
	return tooLarge.becausef("The request is larger than this gateway's limit of %v (max_body, %d bytes); send less.", limit, int64(limit))
}

func refuseNoRoom() *refusal {
	return noRoom.because("The gateway is holding too many large bodies; retry in a moment.").wait(2)
}

func (c *call) checkBody() *refusal { return refuseFault(c.fault) }

func (c *call) checkEnvelope() *refusal {
	if !c.modern {
		return nil
	}
	return refuseFault(c.body.CheckModern(c.r.Header))
}

// readBody reads and parses the body of a POST. Later checks report what went wrong.
func (c *call) readBody() {
	if !c.wasRead && c.r.Method == http.MethodPost {
		c.readBytes()
		c.parseBody()
	}
}

func (c *call) readBytes() {
	c.setReadDeadline(c.now().Add(bodyTime))
	c.fill(c.r.Body, int(c.g.cfg.MaxBody))
}

// readForID reads the body of a refused request: some clients drop their
// connection over an error that does not carry their id.
func (c *call) readForID() {
	if c.wasRead || c.r.Method != http.MethodPost {
		return
	}
	limit, stall := int(c.g.cfg.MaxBody), refusedStall
	if c.checkDeclaredSize() != nil {
		if strings.EqualFold(c.r.Header.Get("Expect"), "100-continue") {
			return // reading would ask the client to send it all
		}
		limit, stall = min(limit, firstBytes), skipTime
	}
	c.fill(impatient{c, stall, time.Now().Add(refusedTime)}, limit)
	if len(c.bytes.Bytes) <= firstBytes { // for the log, which is not worth parsing a large one for
		c.parseBody()
	}
}

func (c *call) fill(source io.Reader, limit int) {
	c.wasRead, c.bytes.Owner = true, c.caller.Self
	if c.r.ContentLength < 0 || c.r.ContentLength > hold.Free {
		c.bytes.Interrupt = func() { c.setReadDeadline(time.Now()) }
	}
	if c.r.ContentLength != 0 {
		c.readErr = c.bytes.ReadAll(source, c.r.ContentLength, limit)
	}
}

func (c *call) parseBody() {
	if c.readErr == nil {
		c.body, c.fault = message.Parse(c.bytes.Bytes, int(c.g.cfg.MaxBatch), c.room.messages[:0])
	}
	c.modern = c.body.IsModern(c.r.Header)
}

// skipBody bounds the wait for a body that nobody reads. Before it sends a
// reply, net/http discards what is left of one.
func (c *call) skipBody() {
	// A relayed reply may outlast the deadline. Caddy sets it again at the end,
	// and once it has passed that cancels the connection's next request.
	if c.outcome != "" {
		return
	}
	if !c.wasRead || errors.Is(c.readErr, hold.ErrTooLarge) || errors.Is(c.readErr, hold.ErrNoRoom) {
		c.setReadDeadline(time.Now().Add(skipTime))
	}
}

// setReadDeadline lasts until the end of the body, where the server clears it.
func (c *call) setReadDeadline(deadline time.Time) {
	if c.r.ContentLength != 0 {
		_ = http.NewResponseController(c.w).SetReadDeadline(deadline) // without one, the server's own applies
	}
}

// dropBody lets go of the request's bytes, so that a long reply does not hold them.
func (c *call) dropBody() {
	for i := range c.body.Messages {
		c.body.Messages[i].Raw, c.body.Messages[i].Arguments = nil, nil
	}
	if c.bytesInUse {
		c.bytes.Abandon()
	} else {
		c.bytes.Release()
	}
}

// impatient reads a request's body until it stalls, or a deadline passes.
type impatient struct {
	c        *call
	stall    time.Duration
	deadline time.Time
}

func (i impatient) Read(p []byte) (int, error) {
	i.c.setReadDeadline(time.Now().Add(min(i.stall, time.Until(i.deadline))))
	return i.c.r.Body.Read(p)
}
