//go:build !unix

package upstream

import (
	"errors"
	"os"
	"time"
)

type probe struct{ scrap [1]byte }

// writeIfOpen writes a request unless the upstream has closed the connection,
// or said anything, while it was idle. Without a read that cannot block, the
// test is one that gives up at once.
func (c *conn) writeIfOpen(request []byte, _ bool) error {
	if c.used {
		_ = c.socket.SetReadDeadline(time.Now().Add(100 * time.Microsecond))
		if _, err := c.socket.Read(c.probe.scrap[:]); !errors.Is(err, os.ErrDeadlineExceeded) {
			return errClosedIdle
		}
		_ = c.socket.SetReadDeadline(time.Time{})
	}
	return c.write(request)
}
