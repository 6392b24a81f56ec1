package upstream

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
)

var errBadChunk = errors.New("the reply's chunked encoding is malformed")

// chunks reads a chunked body, and returns whatever has arrived. The reader in
// net/http waits for the rest of a chunk while it holds earlier ones, which
// would keep a whole event back.
type chunks struct {
	conn *conn
	// left is how much of the current chunk is unread.
	left         uint64
	begun, ended bool
}

func (c *chunks) Read(p []byte) (int, error) {
	if c.left == 0 {
		if err := c.next(); err != nil {
			return 0, err
		}
	}
	n, err := c.conn.reader.Read(p[:min(uint64(len(p)), c.left)])
	c.left -= uint64(n)
	return n, unexpected(err)
}

// next reads up to the next chunk's data, or to the end of the body.
func (c *chunks) next() error {
	if c.ended {
		return io.EOF
	}
	if c.begun {
		if rest, err := c.line(); err != nil || len(rest) > 0 {
			return errors.Join(errBadChunk, err)
		}
	}
	line, err := c.line()
	if err != nil {
		return err
	}
	size, _, _ := bytes.Cut(line, []byte(";"))
	if c.left, err = strconv.ParseUint(string(bytes.TrimSpace(size)), 16, 63); err != nil {
		c.left = 0
		return errBadChunk
	}
	if c.begun = true; c.left > 0 {
		return nil
	}
	for len(line) > 0 { // trailers, which are not relayed
		if line, err = c.line(); err != nil {
			return err
		}
	}
	c.ended = true
	return io.EOF
}

// line returns the next line, or its start if it is longer than a quiet stream's buffer.
func (c *chunks) line() ([]byte, error) {
	const longest = 8 << 10
	line, err := c.conn.reader.ReadSlice('\n')
	for read := len(line); errors.Is(err, bufio.ErrBufferFull) && read < longest; read += c.conn.reader.Size() {
		line = bytes.Clone(line)
		_, err = c.conn.reader.ReadSlice('\n')
	}
	return bytes.TrimRight(line, "\r\n"), unexpected(err)
}

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
