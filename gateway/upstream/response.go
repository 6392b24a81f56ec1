package upstream

import (
	"io"
	"net/http"
)

// Response is an upstream's reply, with its body still to be read. It must be closed.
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

	body    body
	replica *replica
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

// Abort makes Read fail. Unlike the other methods, it may be called from any goroutine.
func (r *Response) Abort() { r.body.abort() }

// Close ends the exchange, and cancels it upstream if its body was not read to the end.
func (r *Response) Close() error {
	r.body.close()
	r.replica.busy.Add(-1)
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
