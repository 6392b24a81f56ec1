package sse

import (
	"bytes"
	"fmt"
	"slices"
	"time"
)

// Heartbeat keeps a silent stream from being cut by a proxy on the way.
const Heartbeat = ": keepalive\n\n"

// Void ends an event that was only partly sent, as a type that clients ignore.
const Void = "\nevent: broken\n\n"

// Event is an event's lines, as they were written.
type Event []byte

// NewEvent writes one message as an event.
func NewEvent(data []byte) Event {
	return append(appendData([]byte("event: message\n"), data), '\n')
}

type field struct {
	line, name, value []byte
}

func (e Event) fields(yield func(field) bool) {
	for rest := bytes.TrimPrefix(e, []byte("\uFEFF")); len(rest) > 0; {
		length, ending := nextLine(rest)
		name, value, _ := bytes.Cut(rest[:length], []byte(":"))
		if !yield(field{line: rest[:length+ending], name: name, value: bytes.TrimPrefix(value, []byte(" "))}) {
			return
		}
		rest = rest[length+ending:]
	}
}

// Fields is what an event says.
type Fields struct {
	Data []byte
	// HasID says that it has an id to resume from.
	HasID bool
	// IsMessage says that it is of the type that carries JSON-RPC.
	IsMessage bool
}

// Read returns the event's fields.
func (e Event) Read() Fields {
	read, lines := Fields{IsMessage: true}, 0
	for f := range e.fields {
		switch string(f.name) {
		case "id":
			read.HasID = len(f.value) > 0
		case "event":
			read.IsMessage = len(f.value) == 0 || string(f.value) == "message"
		case "data":
			if lines++; lines == 1 {
				read.Data = slices.Clip(f.value) // so that a second line is joined in a copy
			} else {
				read.Data = append(append(read.Data, '\n'), f.value...)
			}
		}
	}
	return read
}

// WithData returns a whole event with other data, and every other line as it was.
func (e Event) WithData(data []byte) Event {
	var edited []byte
	for f := range e.fields {
		if line := bytes.TrimRight(f.line, "\r\n"); string(f.name) != "data" && len(line) > 0 {
			edited = append(append(edited, line...), '\n')
		}
	}
	return append(appendData(edited, data), '\n')
}

// Retry tells a client how long to wait before it opens the stream again.
func Retry(wait time.Duration) Event { return fmt.Appendf(nil, "retry: %d\n\n", wait.Milliseconds()) }

func appendData(dst, data []byte) []byte {
	for len(data) > 0 {
		length, ending := nextLine(data)
		dst = append(append(append(dst, "data: "...), data[:length]...), '\n')
		data = data[length+ending:]
	}
	return dst
}
