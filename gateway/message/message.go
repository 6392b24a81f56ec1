// Package message reads the envelope of JSON-RPC messages without decoding
// the rest, and writes the errors and results that the gateway makes itself.
package message

import (
	"strings"
)

// Methods that the gateway treats in a way of their own.
const (
	Initialize = "initialize"
	Discover   = "server/discover"
	Listen     = "subscriptions/listen"
	CallTool   = "tools/call"
	ListTools  = "tools/list"
)

// Kind says what a message is. The zero Kind is nothing that JSON-RPC knows.
type Kind uint8

// The kinds of message.
const (
	Request Kind = iota + 1
	Notification
	Response
)

// Body is what one POST carries.
type Body struct {
	Messages []Message
	Batch    bool
}

// Copied is how many bytes the messages hold apart from those they were parsed from.
func (b Body) Copied() (n int) {
	for i := range b.Messages {
		m := &b.Messages[i]
		n += len(m.ID) + len(m.Method) + len(m.Target) + len(m.Cursor) + len(m.revision)
	}
	return n
}

// Message is what policy needs to know of one message from a client.
type Message struct {
	Kind Kind
	// ID is the id as it was written, or nil.
	ID     []byte
	Method string
	// Target is the tool, prompt, resource or task that the method acts on.
	// HasTarget is false if params name none, as a string.
	Target    string
	HasTarget bool
	// Cursor is params.cursor as it was written.
	Cursor string
	// HasParams says that params hold more than a cursor and _meta.
	HasParams bool
	// Client is the client's own name for itself, if this message gives it.
	Client string

	// Raw is the whole message and Arguments is params.arguments, or nil.
	// Both are slices of the parsed bytes.
	Raw, Arguments []byte

	// revision and hasCapabilities are the modern envelope, from params._meta.
	revision        string
	hasCapabilities bool
}

// Tool is the tool that the message calls, if it is a tools/call.
func (m *Message) Tool() string {
	if m.Method != CallTool {
		return ""
	}
	return m.Target
}

// IsHousekeeping reports whether the message, sent alone, only keeps a
// conversation going and asks the server for no work.
func (m *Message) IsHousekeeping() bool {
	return m.Kind == Response || m.Method == Discover ||
		m.Kind == Notification && strings.HasPrefix(m.Method, "notifications/")
}

// IsList reports whether method is one of the four that list what a server has.
func IsList(method string) bool {
	return method == ListTools || method == "prompts/list" || method == "resources/list" || method == "resources/templates/list"
}
