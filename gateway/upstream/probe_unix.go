//go:build unix

package upstream

import (
	"errors"
	"fmt"
	"syscall"
)

// probe is the state of one writeIfOpen, kept in the connection to spare allocations.
type probe struct {
	step    func(fd uintptr) bool
	request []byte
	await   bool
	asked   bool
	err     error
	scrap   [1]byte
}

// writeIfOpen writes a request unless the upstream has closed the connection,
// or said anything, while it was idle.
//
// Go waits for a reply by trying a read that finds nothing, and then sleeping.
// With await, the read that tests the connection serves as that one too, so
// the test costs no system call.
func (c *conn) writeIfOpen(request []byte, await bool) error {
	if !c.used {
		return c.write(request)
	}
	p := &c.probe
	if p.step == nil {
		p.step = c.probeStep
	}
	p.request, p.await, p.asked, p.err = request, await, false, nil
	err := c.raw.Read(p.step)
	p.request = nil
	switch {
	case err == nil:
		return p.err
	case !p.asked:
		return fmt.Errorf("%w: %w", errNotSent, err)
	}
	return err
}

// probeStep runs once at first and, if it returns false, again when there is something to read.
func (c *conn) probeStep(fd uintptr) (done bool) {
	p := &c.probe
	if p.asked {
		return true
	}
	p.asked = true
	if _, err := syscall.Read(int(fd), p.scrap[:]); !errors.Is(err, syscall.EAGAIN) {
		p.err = errClosedIdle
		return true
	}
	p.err = c.write(p.request)
	return p.err != nil || !p.await
}
