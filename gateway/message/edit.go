package message

import (
	"bytes"
	"errors"
	"slices"
	"strings"
)

// ErrMalformed is JSON from a server that cannot be read.
var ErrMalformed = errors.New("the reply is not well-formed JSON-RPC")

// Member returns the value of an object's member as it was written, or nil.
// Of repeated members it takes the last, as clients do.
func Member(object []byte, name string) (value []byte) {
	s := newScanner(object, lenient...)
	defer s.free()
	for entered := s.enter('{'); entered && s.more(); {
		if n, v := s.name(), s.value(); string(n) == name {
			value = v
		}
	}
	return value
}

// WithMember returns a copy of a well-formed object in which name, in any
// letter case, has value. No other byte changes. Anything but an object
// counts as an empty one.
func WithMember(object []byte, name string, value []byte) []byte {
	if kindOf(object) != '{' {
		object = []byte("{}")
	}
	s := newScanner(object, lenient...)
	defer s.free()
	s.enter('{')
	edited := make([]byte, 0, len(object)+len(name)+len(value)+4)
	copied, empty, found := 0, true, false
	for s.more() {
		n, old := s.name(), s.value()
		if strings.EqualFold(string(n), name) {
			edited = append(append(edited, object[copied:s.offset()-len(old)]...), value...)
			copied = s.offset()
		}
		empty, found = false, found || string(n) == name
	}
	if !found {
		end := s.offset() - 1
		edited, copied = append(edited, object[copied:end]...), end
		if !empty {
			edited = append(edited, ',')
		}
		edited = append(append(AppendString(edited, name), ':'), value...)
	}
	return append(edited, object[copied:]...)
}

// SetArgument changes one argument of a tools/call, in m.Raw.
func (m *Message) SetArgument(name string, value []byte) {
	m.Arguments = WithMember(m.Arguments, name, value)
	m.Raw = WithMember(m.Raw, "params", WithMember(Member(m.Raw, "params"), "arguments", m.Arguments))
}

// Bytes writes the body again from its messages.
func (b Body) Bytes() []byte {
	raws := make([][]byte, len(b.Messages))
	for i := range b.Messages {
		raws[i] = b.Messages[i].Raw
	}
	return Join(raws, b.Batch)
}

// Join returns messages as a batch, or else the only one.
func Join(messages [][]byte, batch bool) []byte {
	if !batch && len(messages) == 1 {
		return messages[0]
	}
	return slices.Concat([]byte("["), bytes.Join(messages, []byte(",")), []byte("]"))
}
