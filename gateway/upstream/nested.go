package upstream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
)

// Nested is another proxy, in place of the gateway's own transport. It gets
// the client's Host, and applies upstream_host and upstream_header itself. If it
// returns an error before it has written anything, the upstream counts as unreachable.
type Nested func(http.ResponseWriter, *http.Request) error

// SentHostHeader is the reply header in which a [Nested] proxy may say which
// Host it chose. It goes no further.
const SentHostHeader = "Mcpgate-Sent-Host"

func (n Nested) close() {}

// send runs the proxy on a goroutine of its own, and reads what it writes
// through a pipe, so that its replies meet the same rules as any other.
func (n Nested) send(ctx context.Context, r *Request, to target, reply *Response) error {
	address, err := url.ParseRequestURI(to.path)
	if err != nil {
		return err
	}
	address.RawQuery = to.query
	ctx, cancel := context.WithCancel(ctx)
	request := (&http.Request{
		Method: r.Method, URL: address, RequestURI: address.RequestURI(), Host: "localhost",
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Header: http.Header{},
		Body:          io.NopCloser(io.MultiReader(bytes.NewReader(r.Body))), // which lets go of what it has read
		ContentLength: int64(len(r.Body)),
	}).WithContext(ctx)
	r.fields(nil, request.Header.Add)
	if r.From != nil {
		request.Host, request.TLS, request.RemoteAddr = r.From.Host, r.From.TLS, r.From.RemoteAddr
	}

	p := &pipe{reply: reply, header: http.Header{}, cancel: cancel, begun: make(chan struct{}), ended: make(chan struct{})}
	p.out, p.in = io.Pipe()
	reply.attach(p)
	go p.run(n, request)
	<-p.begun
	if !p.hasBegun {
		p.close()
		return p.err
	}
	reply.HoldsRequest = true
	return nil
}

// pipe is a ResponseWriter to the nested proxy, and a body to the gateway.
type pipe struct {
	reply  *Response
	header http.Header
	in     *io.PipeWriter
	out    *io.PipeReader
	cancel context.CancelFunc
	err    error

	hasBegun     bool
	begun, ended chan struct{}
}

func (p *pipe) run(n Nested, request *http.Request) {
	defer close(p.ended)
	defer func() {
		// A proxy panics to say that a reply broke off, and no server is there to catch it.
		if cause := recover(); cause != nil {
			p.err = fmt.Errorf("%w: %v", io.ErrUnexpectedEOF, cause)
		}
		p.err = cmp.Or(p.err, request.Context().Err())
		if !p.hasBegun {
			p.err = cmp.Or(p.err, errors.New("the proxy wrote no reply"))
			close(p.begun)
		}
		_ = p.in.CloseWithError(p.err)
	}()
	p.err = n(p, request)
}

func (p *pipe) Header() http.Header { return p.header }

func (p *pipe) WriteHeader(status int) {
	if p.hasBegun || status < http.StatusOK {
		return
	}
	length, err := strconv.ParseInt(p.header.Get("Content-Length"), 10, 64)
	if err != nil {
		length = -1
	}
	p.reply.Status, p.reply.Header, p.reply.Length = status, p.header.Clone(), length
	p.reply.host = p.header.Get(SentHostHeader)
	p.reply.Header.Del(SentHostHeader)
	p.hasBegun = true
	close(p.begun)
}

func (p *pipe) Write(data []byte) (int, error) {
	p.WriteHeader(http.StatusOK)
	// Once the gateway stops reading, the request's context ends the proxy more quietly than an error would.
	_, _ = p.in.Write(data)
	return len(data), nil
}

func (p *pipe) Flush() { p.WriteHeader(http.StatusOK) }

func (p *pipe) Read(data []byte) (int, error) {
	p.reply.waiting()
	return p.out.Read(data)
}

func (p *pipe) abort() {
	p.cancel()
	_ = p.out.Close()
}

func (p *pipe) close() {
	p.abort()
	<-p.ended
}
