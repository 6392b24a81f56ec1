package upstream

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
)

// errAborted ends an exchange whose [Response.Abort] was called.
var errAborted = errors.New("the exchange was aborted")

// Response is an upstream's reply, with its body still to be read. It exists
// before the request is sent, so that the wait for its head can be aborted too.
type Response struct {
	Status int
	Header http.Header
	// Length is that of the body, or -1 if it is not known.
	Length int64
	// OnWait, if set, is called before a Read waits for the upstream: the
	// moment to flush what has been relayed so far.
	OnWait func()
	// HoldsRequest says that the request's body may still be read, even after Close.
	HoldsRequest bool

	mu      sync.Mutex // for Abort
	aborted bool
	body    body

	replica *replica
	load    int64
	// host is the Host that the request was sent with.
	host string
}

// body is a transport's side of a reply.
type body interface {
	io.Reader
	abort()
	close()
}

// Read reads the body.
func (r *Response) Read(p []byte) (int, error) { return r.body.Read(p) }

// Abort makes Send or Read fail. Unlike the other methods, it may be called from any goroutine.
func (r *Response) Abort() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.aborted = true
	if r.body != nil {
		r.body.abort()
	}
}

// attach gives the reply a transport's side, which Abort then reaches.
func (r *Response) attach(b body) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.body = b
	if r.aborted {
		b.abort()
	}
}

// stopped says why no further attempt may be made, if so.
func (r *Response) stopped(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.aborted {
		return errAborted
	}
	return ctx.Err()
}

// Close ends the exchange, and cancels it upstream if its body was not read to the end.
func (r *Response) Close() error {
	r.body.close()
	r.replica.busy.Add(-r.load)
	return nil
}

// Replica is the tag of the replica that answered. Every gateway gives an
// address the same tag, and the tag does not give the address away.
func (r *Response) Replica() string { return r.replica.tag }

// SentHost is the Host that the upstream was called with.
func (r *Response) SentHost() string { return r.host }

func (r *Response) waiting() {
	if r.OnWait != nil {
		r.OnWait()
	}
}
