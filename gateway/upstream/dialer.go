package upstream

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/mcpgate/mcpgate/config"
)

const (
	// dialTimeout covers the TLS handshake too.
	dialTimeout = 3 * time.Second
	// idleTime ends before Node and uvicorn close an idle connection, at 5 s.
	idleTime = 3 * time.Second
	maxIdle  = 1024
)

// dialer is the gateway's own transport: a stack of idle connections to one address.
type dialer struct {
	network, address string
	tls              *tls.Config
	watcher          watcher

	mu      sync.Mutex
	idle    []*conn // oldest first
	retirer *time.Timer
}

func newDialer(u config.Upstream) *dialer {
	d := &dialer{network: u.Network, address: u.Address}
	if u.TLS {
		name, _ := config.SplitHost(u.Host)
		d.tls = &tls.Config{ServerName: name, NextProtos: []string{"http/1.1"}, ClientSessionCache: tls.NewLRUClientSessionCache(4)}
	}
	return d
}

func (d *dialer) send(ctx context.Context, r *Request, to target, reply *Response) error {
	for {
		if err := reply.stopped(ctx); err != nil {
			return err
		}
		c, reused := d.take()
		if !reused {
			var err error
			if c, err = d.dial(ctx); err != nil {
				return fmt.Errorf("%w: %w", errNotSent, err)
			}
		}
		err := c.exchange(ctx, r, to, reply)
		harmless := errors.Is(err, errNotSent) || r.Method == http.MethodGet && r.Path == ""
		if err == nil || !reused || !harmless {
			return err
		}
	}
}

func (d *dialer) dial(ctx context.Context) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, d.network, d.address)
	if err != nil {
		return nil, err
	}
	stream := socket
	if d.tls != nil {
		secure := tls.Client(socket, d.tls)
		if err := secure.HandshakeContext(ctx); err != nil {
			_ = socket.Close()
			return nil, err
		}
		stream = secure
	}
	return newConn(d, socket, stream)
}

// take returns the connection that was used last, so that the rest grow old.
func (d *dialer) take() (*conn, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for len(d.idle) > 0 {
		last := len(d.idle) - 1
		c := d.idle[last]
		d.idle[last], d.idle = nil, d.idle[:last]
		if c.retireAt > uptime() {
			return c, true
		}
		c.close()
	}
	return nil, false
}

func (d *dialer) keep(c *conn, patience time.Duration) {
	c.retireAt, c.used = uptime()+patience, true
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.idle) == maxIdle {
		c.close()
		return
	}
	d.idle = append(d.idle, c)
	if d.retirer == nil {
		d.retirer = time.AfterFunc(idleTime, func() { d.retire(uptime()) })
	}
}

// retire closes the connections that are due by a time, and comes back for the rest.
func (d *dialer) retire(by time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.idle = slices.DeleteFunc(d.idle, func(c *conn) bool {
		due := c.retireAt <= by
		if due {
			c.close()
		}
		return due
	})
	if d.retirer == nil {
		return
	}
	if len(d.idle) > 0 {
		d.retirer.Reset(max(d.idle[0].retireAt-by, idleTime/10))
	} else {
		d.retirer.Stop()
		d.retirer = nil
	}
}

func (d *dialer) close() { d.retire(uptime() + idleTime) }

var started = time.Now()

// uptime reads one clock, where time.Now reads two.
func uptime() time.Duration { return time.Since(started) }
