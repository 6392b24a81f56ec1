package soak

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

const (
	// bodyTime is how long the gateway waits for a body.
	bodyTime = 30 * time.Second
	// unreadFor is how long a caller leaves its reply unread.
	unreadFor = 10 * time.Second

	noReply = "no reply"
)

// connection is one caller of a crowd. It writes HTTP by hand, to set its own pace.
type connection struct {
	net.Conn
	from netip.Addr
	// assembled is done when the whole crowd is in place.
	assembled *sync.WaitGroup
	// ending is the status of the reply, or why there was none.
	ending string
}

func connect(t *testing.T, g *testbed.Gateway, from netip.Addr, assembled *sync.WaitGroup) *connection {
	t.Helper()
	conn, err := net.Dial("tcp", g.Address)
	check(t, err)
	check(t, conn.SetDeadline(time.Now().Add(bodyTime+2*patience)))
	assembled.Add(1)
	return &connection{Conn: conn, from: from, assembled: assembled}
}

// sendSlowly starts briskly, and then sends a byte a second until the gateway loses patience.
func (c *connection) sendSlowly() {
	c.writeHead("swallow", 4_000_000)
	c.write(bytes.Repeat([]byte(" "), 100_000))
	c.assembled.Done()
	go func() {
		for c.write([]byte(" ")) {
			time.Sleep(time.Second)
		}
	}()
	c.readHead()
}

// sendLarge holds back the last byte of a valid call until the whole crowd has
// sent the rest, so that all the bodies are in flight at once.
func sendLarge(value string) func(*connection) {
	body := []byte(testbed.Call("echo", `"text":"hello"`, `"attachment":`+value))
	return func(c *connection) {
		c.writeHead("swallow", len(body))
		c.write(body[:len(body)-1])
		c.assembled.Done()
		c.assembled.Wait()
		c.write(body[len(body)-1:])
		c.readHead()
	}
}

// stopReading asks for a long reply, and reads no more than its head.
func stopReading(act string) func(*connection) {
	body := []byte(testbed.Call("echo", `"text":"hello"`))
	return func(c *connection) {
		c.writeHead(act, len(body))
		c.write(body)
		c.readHead()
		c.assembled.Done()
		c.assembled.Wait()
		time.Sleep(unreadFor)
	}
}

func (c *connection) writeHead(act string, length int) {
	c.write(fmt.Appendf(nil, "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"+
		"X-Forwarded-For: %v\r\n%s: %s\r\nContent-Length: %d\r\n\r\n", c.from, actHeader, act, length))
}

// write reports false once the gateway has stopped listening.
func (c *connection) write(data []byte) bool {
	_, err := c.Write(data)
	return err == nil
}

func (c *connection) readHead() {
	switch response, err := http.ReadResponse(bufio.NewReader(c), nil); {
	case err == nil:
		c.ending = response.Status
	case errors.Is(err, os.ErrDeadlineExceeded):
		c.ending = noReply
	default:
		c.ending = "a closed connection"
	}
}
