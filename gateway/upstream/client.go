package upstream

import (
	"fmt"
	"io"
	"net/http"
	"sync"

	"golang.org/x/net/http/httpguts"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway/message"
)

// Direct returns a transport to one upstream, written as in a Caddyfile, for
// a command that runs without a gateway. Host and headers may be empty.
func Direct(address, host string, headers []config.Header) (http.RoundTripper, error) {
	cfg := config.Gateway{Upstreams: []string{address}, UpstreamHost: host, UpstreamHeaders: headers}
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	return NewPool(new(cfg.WithDefaults()), nil)
}

// RoundTrip lets an MCP client of the gateway's own reach the endpoint,
// whatever URL it asks for. Its sessions stay with their replica.
func (p *Pool) RoundTrip(r *http.Request) (*http.Response, error) {
	request := &Request{Method: r.Method, Header: r.Header}
	if r.Body != nil {
		defer r.Body.Close()
		var err error
		if request.Body, err = io.ReadAll(r.Body); err != nil {
			return nil, err
		}
	}
	for name := range r.Header {
		if !httpguts.ValidHeaderFieldValue(r.Header.Get(name)) {
			return nil, fmt.Errorf("the value of %s is not valid in a header", name)
		}
	}
	if id := r.Header.Get(message.HeaderSession); id != "" {
		session := ParseSession(id)
		request.Replica, request.Set = session.Replica, []Field{{Name: message.HeaderSession, Value: session.ID}}
	}
	reply := new(Response)
	if err := p.Send(r.Context(), request, reply); err != nil {
		return nil, err
	}
	if id := reply.Header.Get(message.HeaderSession); id != "" {
		reply.Header.Set(message.HeaderSession, Session{Replica: reply.Replica(), ID: id}.String())
	}
	body, err := reply.Decoded()
	if err != nil {
		_ = reply.Close()
		return nil, err
	}
	reply.Header.Del("Content-Encoding")
	reply.Header.Del("Location") // a client would follow it, and arrive here again
	return &http.Response{
		Status: fmt.Sprintf("%d %s", reply.Status, http.StatusText(reply.Status)), StatusCode: reply.Status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: reply.Header, ContentLength: -1, Body: &sharedBody{reply: reply, decoded: body}, Request: r,
	}, nil
}

// sharedBody may be closed twice, and during a Read, as net/http's own may.
type sharedBody struct {
	mu      sync.Mutex
	reply   *Response
	decoded io.Reader
	closed  bool
}

func (b *sharedBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return 0, http.ErrBodyReadAfterClose
	}
	return b.decoded.Read(p)
}

func (b *sharedBody) Close() error {
	if !b.mu.TryLock() {
		b.reply.Abort()
		b.mu.Lock()
	}
	defer b.mu.Unlock()
	if b.closed {
		return nil
	}
	b.closed = true
	return b.reply.Close()
}
