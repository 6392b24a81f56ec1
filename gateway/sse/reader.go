// Package sse cuts an event stream into events, whatever its line endings and
// however it arrives, and changes an event's data without touching the rest.
package sse

import (
	"bytes"
	"errors"
	"io"

	"github.com/mcpgate/mcpgate/gateway/hold"
)

const (
	// passSize is the most of one event that a passing reader holds.
	passSize = 64 << 10
	// Between events, a reader's buffer has one of these sizes.
	usualSize, quietSize = 512, 64
)

// Piece is a run of the stream's bytes, valid until the next call of the reader.
// Together, the pieces are the stream.
type Piece struct {
	Event
	// First and Last say whether the piece begins and ends an event. A comment
	// between events counts as an event of its own.
	First, Last bool
	// Unterminated marks the last piece of a stream that ended in mid-event,
	// and EndsLine says that it did at least finish its last line.
	Unterminated, EndsLine bool
}

// Reader yields a stream's events as soon as each is complete.
type Reader struct {
	Source io.Reader
	Buffer hold.Buffer
	// Limit, if not zero, makes every piece a whole event, and a larger event
	// an error. Otherwise a large event passes in several pieces.
	Limit int
	// Quiet says that events are rare, so that it pays to hold less between them.
	Quiet bool

	start, scanned int  // in Buffer: the next piece, and the end of what was searched
	inLine         bool // the current line has begun
	afterCR        bool // a line feed now would only finish the last line ending
	midEvent       bool // part of the current event was yielded
	err            error
}

// Next returns the next piece. Its error is io.EOF at a clean end; any other
// drops what was held of an unfinished event.
func (r *Reader) Next() (Piece, error) {
	for {
		if r.scan() {
			if r.Limit > 0 && r.scanned-r.start > r.Limit {
				return Piece{}, hold.ErrTooLarge
			}
			return r.yield(true), nil
		}
		held := r.scanned - r.start
		switch {
		case errors.Is(r.err, io.EOF) && (held > 0 || r.midEvent):
			piece := r.yield(true)
			piece.Unterminated, piece.EndsLine = true, !r.inLine
			return piece, nil
		case r.err != nil:
			return Piece{}, r.err
		case r.Limit == 0 && (held >= passSize || r.midEvent && held > 0):
			return r.yield(false), nil
		}
		r.compact()
		r.err = r.Buffer.Fill(r.Source, -1, max(r.Limit, passSize))
		if r.Limit == 0 && errors.Is(r.err, hold.ErrNoRoom) {
			r.err = nil
			return r.yield(false), nil
		}
	}
}

func (r *Reader) yield(last bool) Piece {
	piece := Piece{Event: r.Buffer.Bytes[r.start:r.scanned], First: !r.midEvent, Last: last}
	r.start, r.midEvent = r.scanned, !last
	return piece
}

// compact drops what was yielded. Between events it lets a grown buffer go,
// so that an idle stream holds next to nothing.
func (r *Reader) compact() {
	data, resting := r.Buffer.Bytes, usualSize
	if r.Quiet {
		resting = quietSize
	}
	if r.start == len(data) && !r.midEvent && cap(data) != resting {
		r.Buffer.Release()
		r.Buffer.Reserve(resting - 1)
	} else if r.start > 0 {
		r.Buffer.Bytes = data[:copy(data, data[r.start:])]
	}
	r.start, r.scanned = 0, len(r.Buffer.Bytes)
	if r.scanned >= 2*usualSize {
		r.Buffer.Reserve(passSize)
	}
}

// scan advances to the end of the current event, and reports whether it got there.
func (r *Reader) scan() bool {
	data := r.Buffer.Bytes
	for r.scanned < len(data) {
		if r.afterCR && data[r.scanned] == '\n' {
			r.scanned, r.afterCR = r.scanned+1, false
			if !r.midEvent && r.scanned-r.start == 1 {
				return true // the rest of the last event's ending, which a client may be waiting for
			}
			continue
		}
		length, ending := nextLine(data[r.scanned:])
		r.scanned += length + ending
		r.afterCR = ending > 0 && data[r.scanned-1] == '\r'
		if ending == 0 {
			r.inLine = true
			break
		}
		blank := length == 0 && !r.inLine
		r.inLine = false
		if blank || !r.midEvent && data[r.start] == ':' {
			return true
		}
	}
	return false
}

// nextLine returns the lengths of data's first line and of its ending, if it has one.
func nextLine(data []byte) (length, ending int) {
	// Searching in stretches keeps the search for one ending from running over
	// many lines that end in the other.
	const stretch = 1 << 10
	for ; length < len(data); length += stretch {
		part := data[length:min(length+stretch, len(data))]
		lf := bytes.IndexByte(part, '\n')
		if lf >= 0 {
			part = part[:lf]
		}
		if cr := bytes.IndexByte(part, '\r'); cr >= 0 {
			if bytes.HasPrefix(data[length+cr:], []byte("\r\n")) {
				return length + cr, 2
			}
			return length + cr, 1
		}
		if lf >= 0 {
			return length + lf, 1
		}
	}
	return len(data), 0
}
