package gateway

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpgate/mcpgate/gateway/hold"
	"github.com/mcpgate/mcpgate/gateway/message"
	"github.com/mcpgate/mcpgate/gateway/sse"
	"github.com/mcpgate/mcpgate/gateway/upstream"
)

// heartbeatAfter is the silence after which a stream gets a comment.
const heartbeatAfter = 15 * time.Second

// eventRelay passes an event stream on, each event as soon as it is whole.
type eventRelay struct {
	c      *call
	reply  *upstream.Response
	reader sse.Reader

	// unanswered are the requests that the client is still waiting on.
	unanswered []*message.Message
	// unsure says that an event went by which may have answered them.
	unsure bool
	// hasIDs says that the client has an event id to resume from.
	hasIDs bool
	// current is the event that is passing in pieces.
	current glimpse

	mu        sync.Mutex // heartbeats come from another goroutine
	heartbeat *time.Timer
	lastFlush time.Time
	unflushed bool
	midEvent  bool
	ended     bool
}

// glimpse is what the start of an event shows.
type glimpse struct {
	sse.Fields
	method  string
	answers bool
	// id is kept for an event that passes in pieces, if it comes early.
	id []byte
}

func (c *call) relayEvents(reply *upstream.Response, source io.Reader, ruled bool) {
	e := &eventRelay{c: c, reply: reply, unanswered: c.requests(), unflushed: true}
	e.reader = sse.Reader{Source: source, Buffer: c.newBuffer(), Quiet: c.isIdleStream()}
	if ruled {
		e.reader.Limit = maxReply
	}
	defer e.reader.Buffer.Release()
	defer e.stopHeartbeat()
	reply.OnWait = e.wait
	c.relayHead(reply, -1)
	reply.Header = nil // a stream may be open for hours

	var err error
	for err == nil {
		var piece sse.Piece
		if piece, err = e.reader.Next(); err == nil {
			err = e.pass(piece)
		}
	}
	e.stopHeartbeat()
	e.end(err)
}

func (e *eventRelay) pass(piece sse.Piece) error {
	event := piece.Event
	if piece.First {
		e.glance(piece)
	}
	data := e.current.Data
	if piece.Unterminated {
		if !piece.EndsLine && (!piece.First || message.LooksLikeJSON(data) && !jsontext.Value(data).IsValid()) {
			return io.ErrUnexpectedEOF
		}
		event = append(slices.Clip(event), "\n\n"...) // or clients would drop it
	}
	if e.reader.Limit > 0 && len(data) > 0 {
		ruled, err := e.c.applyRules(data)
		if err != nil {
			return err
		}
		if !isSame(ruled, data) {
			event = event.WithData(ruled)
		}
	}
	if piece.Last {
		e.account(piece.First)
	}
	return e.write(event, !piece.Last)
}

func (e *eventRelay) glance(piece sse.Piece) {
	g := glimpse{Fields: piece.Read()}
	if len(g.Data) > 0 {
		g.method, g.answers = message.Glance(g.Data)
	}
	if !piece.Last {
		g.id, g.Data = bytes.Clone(message.FindID(g.Data)), nil
	}
	e.current = g
}

// account notes what a finished event means. Whole says that all of it was seen.
func (e *eventRelay) account(whole bool) {
	g := e.current
	e.current, e.hasIDs = glimpse{}, e.hasIDs || g.HasID
	switch {
	case g.method != "":
		e.c.g.hear(g.method)
	case g.answers && !e.c.body.Batch:
		e.unanswered = nil
	case !g.IsMessage || len(e.unanswered) == 0:
	case !whole:
		e.unanswered = withoutAnswered(e.unanswered, []message.Reply{{Kind: message.Response, ID: g.id}})
		e.unsure = e.unsure || g.id == nil
	case len(g.Data) > 0:
		replies, _, err := message.ReadReplies(g.Data)
		e.unanswered = withoutAnswered(e.unanswered, replies)
		e.unsure = e.unsure || err != nil || !message.LooksLikeJSON(g.Data)
	}
}

func withoutAnswered(requests []*message.Message, replies []message.Reply) []*message.Message {
	for _, r := range replies {
		i := slices.IndexFunc(requests, func(m *message.Message) bool { return r.Kind == message.Response && message.SameID(m.ID, r.ID) })
		if i >= 0 {
			requests = slices.Delete(requests, i, i+1)
		}
	}
	return requests
}

// end tells the client why a stream ended early, unless it can resume the stream.
func (e *eventRelay) end(err error) {
	c := e.c
	clean := errors.Is(err, io.EOF)
	if clean && (len(e.unanswered) == 0 || e.unsure || c.isIdleStream()) {
		return
	}
	why := c.refuseFailure(err, badReply)
	if why == nil {
		return
	}
	// Resuming would only meet the same rule, timeout or switch again.
	brokeOff := why.cause != nil && !errors.Is(err, errUnusable) && !errors.Is(err, hold.ErrTooLarge)
	resumable := brokeOff && e.hasIDs && !c.modern && slices.Contains(c.g.cfg.HTTPMethods, http.MethodGet)
	if resumable || len(e.unanswered) == 0 || why.reason == shuttingDown {
		if e.midEvent {
			c.abort(why)
		}
		// Some clients give up their session if they reconnect into a 503.
		if why.reason == switchedOff {
			_, _ = c.w.Write(sse.Retry(time.Duration(why.retryAfter) * time.Second))
		}
		return
	}
	c.refusal = why
	if e.midEvent {
		_, _ = io.WriteString(c.w, sse.Void)
	}
	for _, m := range e.unanswered {
		_, _ = c.w.Write(sse.NewEvent(why.answer(m)))
	}
}

func (e *eventRelay) write(event []byte, midEvent bool) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.unflushed, e.midEvent = true, midEvent
	_, err := e.c.w.Write(event)
	return err
}

// wait runs when the upstream has nothing more for now. A reply that arrives
// all at once never gets here, and leaves in one write.
func (e *eventRelay) wait() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.unflushed {
		e.flushLocked()
	}
	if e.heartbeat == nil {
		e.heartbeat = time.AfterFunc(heartbeatAfter, e.beat)
		e.c.watch(e.reply)
	}
}

func (e *eventRelay) flushLocked() {
	e.c.flush()
	e.unflushed, e.lastFlush = false, time.Now()
}

func (e *eventRelay) beat() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ended {
		return
	}
	due := heartbeatAfter - time.Since(e.lastFlush)
	if due <= 0 {
		if !e.midEvent {
			_, _ = io.WriteString(e.c.w, sse.Heartbeat)
			e.flushLocked()
		}
		due = heartbeatAfter
	}
	e.heartbeat.Reset(due)
}

func (e *eventRelay) stopHeartbeat() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ended = true; e.heartbeat != nil {
		e.heartbeat.Stop()
	}
}
