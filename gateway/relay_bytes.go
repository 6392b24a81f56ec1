package gateway

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/mcpgate/mcpgate/gateway/upstream"
)

// headGrace is how long the start of a body is kept back while the rest is
// awaited. Until it is sent, a reply that breaks off can still become an error
// with the request's id.
const headGrace = 250 * time.Millisecond

type copyBuffer [64 << 10]byte

var copyBuffers = sync.Pool{New: func() any { return new(copyBuffer) }}

// byteRelay passes a reply on unread, in constant memory.
type byteRelay struct {
	c     *call
	reply *upstream.Response

	mu           sync.Mutex // the grace ends on another goroutine
	grace        *time.Timer
	held         []byte
	begun, ended bool
}

func (c *call) relayBytes(reply *upstream.Response) *refusal {
	buffer := copyBuffers.Get().(*copyBuffer)
	defer copyBuffers.Put(buffer)
	b := &byteRelay{c: c, reply: reply}
	reply.OnWait = b.wait

	var err error
	for free := buffer[:]; err == nil; {
		var n int
		n, err = reply.Read(free)
		b.mu.Lock()
		if b.begun {
			b.held = free[:n]
		} else {
			b.held = buffer[:len(b.held)+n]
		}
		free = free[n:]
		if b.begun || len(free) == 0 || errors.Is(err, io.EOF) {
			free, err = buffer[:], cmp.Or(b.sendLocked(), err)
		}
		b.ended = err != nil
		b.mu.Unlock()
	}
	if b.grace != nil {
		b.grace.Stop()
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	refusal := c.refuseFailure(err, badReply)
	if b.begun {
		c.abort(refusal)
	}
	return refusal
}

func (b *byteRelay) sendLocked() error {
	if !b.begun {
		b.begun = true
		b.c.g.hints.readReply(b.c, b.reply, b.held)
		b.c.relayHead(b.reply, b.reply.Length)
	}
	if len(b.held) == 0 {
		return nil
	}
	_, err := b.c.w.Write(b.held)
	b.held = nil
	return err
}

func (b *byteRelay) wait() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.begun {
		b.c.flush()
	} else if b.grace == nil && (len(b.held) > 0 && !b.isShort() || isEventStream(b.reply.Header)) {
		b.grace = time.AfterFunc(headGrace, b.sendHeld)
	}
}

// isShort reports whether the whole reply is declared to fit the buffer.
func (b *byteRelay) isShort() bool {
	return b.reply.Length >= 0 && b.reply.Length <= int64(len(copyBuffer{}))
}

func (b *byteRelay) sendHeld() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.ended && !b.begun {
		_ = b.sendLocked() // the next write fails too
		b.c.flush()
	}
}

// abort breaks the connection, the only way left to tell a client that what it
// has been sent is not all.
func (c *call) abort(why *refusal) {
	c.refusal = why
	panic(http.ErrAbortHandler)
}
