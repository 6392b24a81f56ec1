package upstream

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	maxHeadSize = 256 << 10
	// A body up to inlineSize fits the socket's buffer, so it is written with
	// the head before the reply is awaited. A larger one is written meanwhile,
	// because the upstream may answer without reading it.
	inlineSize = 48 << 10
)

var (
	errHeadTooLarge = errors.New("the reply's headers are larger than 256 KiB")
	errClosedIdle   = fmt.Errorf("%w: the upstream had closed the connection", errNotSent)
)

// conn is one HTTP/1.1 connection.
type conn struct {
	owner  *dialer
	socket net.Conn
	raw    syscall.RawConn
	stream net.Conn // the socket, or TLS over it
	reader *bufio.Reader

	used     bool
	retireAt time.Duration // of uptime

	// Of the current exchange:
	reply    *Response
	headRoom int
	probe    probe
}

func newConn(owner *dialer, socket, stream net.Conn) (*conn, error) {
	raw, err := socket.(syscall.Conn).SyscallConn()
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	c := &conn{owner: owner, socket: socket, raw: raw, stream: stream}
	c.reader = bufio.NewReader(c)
	return c, nil
}

// Read is beneath the buffer, so it runs exactly when the buffer is empty.
func (c *conn) Read(p []byte) (int, error) {
	if c.headRoom <= 0 {
		return 0, errHeadTooLarge
	}
	c.reply.waiting()
	n, err := c.stream.Read(p)
	c.headRoom -= n
	return n, err
}

func (c *conn) close() { _ = c.socket.Close() }

// exchange sends a request and reads the head of its reply. On failure it
// closes the connection, and nothing reads the request's body any more.
func (c *conn) exchange(ctx context.Context, r *Request, to target, reply *Response) error {
	x := &exchange{conn: c, ctx: ctx}
	c.owner.watcher.add(x)
	c.reply, c.headRoom = reply, maxHeadSize
	reply.attach(x)

	err := x.write(r, to)
	var head *http.Response
	if err == nil {
		head, err = c.readHead(r.Method)
	}
	if err != nil {
		x.close()
		return err
	}
	c.headRoom = math.MaxInt
	x.body, x.finished = head.Body, head.Body == http.NoBody
	if len(head.TransferEncoding) > 0 && !x.finished {
		x.chunks = chunks{conn: c}
		x.body = &x.chunks
	}
	if r.Listens && x.body == &x.chunks {
		c.shrink()
	} else if !head.Close {
		x.patience = idlePatience(head.Header)
	}
	reply.Status, reply.Header, reply.Length = head.StatusCode, head.Header, head.ContentLength
	reply.HoldsRequest = x.writing != nil && !x.written.Load()
	return nil
}

// shrink trades the connection's buffer for one that suits a stream that is mostly silent.
func (c *conn) shrink() {
	const size = 128
	rest, _ := c.reader.Peek(c.reader.Buffered())
	c.reader = bufio.NewReaderSize(io.MultiReader(bytes.NewReader(bytes.Clone(rest)), c), size)
}

func (c *conn) readHead(method string) (*http.Response, error) {
	var request *http.Request // only to say that the reply has no body
	if method == http.MethodHead {
		request = &http.Request{Method: method}
	}
	for {
		head, err := http.ReadResponse(c.reader, request)
		switch {
		case err != nil:
			return nil, err
		case head.StatusCode == http.StatusSwitchingProtocols || head.StatusCode < 100:
			return nil, fmt.Errorf("the reply has status %d, which nothing asked for", head.StatusCode)
		case head.StatusCode >= http.StatusOK:
			return head, nil
		}
	}
}

// idlePatience is how long a connection may be kept: less than the upstream
// says that it will keep it.
func idlePatience(header http.Header) time.Duration {
	for _, value := range header["Keep-Alive"] {
		_, rest, _ := strings.Cut(value, "timeout=")
		seconds, _, _ := strings.Cut(rest, ",")
		if n, err := strconv.ParseUint(seconds, 10, 16); err == nil {
			return min(idleTime, time.Duration(n)*time.Second*3/5)
		}
	}
	return idleTime
}

// exchange is one request's use of a connection.
type exchange struct {
	conn *conn
	ctx  context.Context
	// place and unwatch are the watcher's.
	place   int
	unwatch func() bool
	// over is set by whichever comes first of abort and close, so that a late
	// abort cannot reach the connection's next exchange.
	over atomic.Bool

	// writing is closed when a large body's writer returns.
	writing chan struct{}
	written atomic.Bool

	body     io.Reader
	chunks   chunks
	finished bool
	patience time.Duration
}

var heads = sync.Pool{New: func() any { return new([]byte) }}

func (x *exchange) write(r *Request, to target) error {
	buffer := heads.Get().(*[]byte)
	defer heads.Put(buffer)
	*buffer = r.appendHead((*buffer)[:0], to)
	if len(r.Body) <= inlineSize {
		*buffer = append(*buffer, r.Body...)
		return x.conn.writeIfOpen(*buffer, true)
	}
	if err := x.conn.writeIfOpen(*buffer, false); err != nil {
		return err
	}
	x.writing = make(chan struct{})
	go func(body []byte) {
		defer close(x.writing)
		_, err := x.conn.stream.Write(body)
		x.written.Store(err == nil)
	}(r.Body)
	return nil
}

func (c *conn) write(data []byte) error {
	n, err := c.stream.Write(data)
	if err != nil && n == 0 && c.stream == c.socket {
		return fmt.Errorf("%w: %w", errNotSent, err)
	}
	return err
}

func (x *exchange) Read(p []byte) (int, error) {
	n, err := x.body.Read(p)
	x.finished = errors.Is(err, io.EOF)
	return n, err
}

func (x *exchange) abort() {
	if x.over.CompareAndSwap(false, true) {
		x.conn.close()
	}
}

func (x *exchange) close() {
	c := x.conn
	c.owner.watcher.remove(x)
	reusable := x.finished && x.patience > 0 && c.reader.Buffered() == 0 && (x.writing == nil || x.written.Load())
	if reusable && x.over.CompareAndSwap(false, true) {
		c.reply = nil
		c.owner.keep(c, x.patience)
		return
	}
	x.abort()
	if x.writing != nil {
		<-x.writing
	}
}
