package load

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"time"
)

// http1 writes prepared bytes on its own goroutine. Through [http.Transport],
// a call would cost the generator more than it costs some of the proxies.
type http1 struct {
	plan *Plan
	// head is the start of the request, which is the same for all callers.
	head []byte

	conn net.Conn
	in   *bufio.Reader
	out  *bufio.Writer
}

func newHTTP1(plan *Plan) *http1 {
	var head bytes.Buffer
	fmt.Fprintf(&head, "POST /mcp HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n", plan.Address, len(plan.Body))
	_ = plan.Header.Write(&head) // a buffer takes every write
	return &http1{plan: plan, head: head.Bytes()}
}

func (c *http1) call(caller int, body *bytes.Buffer) (int, error) {
	if c.conn == nil {
		if err := c.dial(); err != nil {
			return 0, err
		}
	}
	_ = c.conn.SetDeadline(time.Now().Add(patience))
	if err := c.send(caller); err != nil {
		return 0, err
	}
	response, err := http.ReadResponse(c.in, nil)
	if err != nil {
		return 0, err
	}
	_, err = body.ReadFrom(response.Body)
	if response.Close {
		c.close()
	}
	return response.StatusCode, err
}

func (c *http1) dial() error {
	conn, err := net.Dial("tcp", c.plan.Address)
	if err != nil {
		return err
	}
	if c.plan.TLS != nil {
		conn = tls.Client(conn, c.plan.TLS)
	}
	c.conn, c.in, c.out = conn, bufio.NewReader(conn), bufio.NewWriter(conn)
	return nil
}

func (c *http1) send(caller int) error {
	head := append(c.out.AvailableBuffer(), c.head...)
	head = Address(caller).AppendTo(append(head, "X-Forwarded-For: "...))
	if c.plan.Credentials != nil {
		head = append(append(head, "\r\nAuthorization: Bearer "...), c.plan.Credentials[caller]...)
	}
	// Flush reports what went wrong in either write.
	_, _ = c.out.Write(append(head, "\r\n\r\n"...))
	_, _ = c.out.Write(c.plan.Body)
	return c.out.Flush()
}

func (c *http1) close() {
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}
