package message

import (
	"bytes"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Reply is one message from a server.
type Reply struct {
	Kind   Kind
	Method string
	// Raw is the whole message. ID and Result are slices of it, or nil.
	Raw, ID, Result []byte
	// resultEnd is where Result ends in Raw.
	resultEnd int
}

// WithResult returns the message with another result, and no other change.
func (r Reply) WithResult(result []byte) []byte {
	return slices.Concat(r.Raw[:r.resultEnd-len(r.Result)], result, r.Raw[r.resultEnd:])
}

// ReadReplies splits a JSON body, or an event's data, into its messages.
func ReadReplies(data []byte) (replies []Reply, batch bool, err error) {
	s := newScanner(data, lenient...)
	defer s.free()
	if batch = s.enter('['); !batch {
		replies = append(replies, s.reply())
	}
	for batch && s.more() {
		replies = append(replies, s.reply())
	}
	if s.err != nil || len(bytes.TrimSpace(data[s.offset():])) > 0 {
		return nil, false, ErrMalformed
	}
	return replies, batch, nil
}

func (s *scanner) reply() (r Reply) {
	if !s.enter('{') {
		return Reply{Raw: s.value()}
	}
	start := s.offset() - 1
	for s.more() {
		switch name, value := s.name(), s.value(); string(name) {
		case "id":
			r.ID = value
		case "method":
			r.Method = string(unquote(value))
		case "result":
			if r.Result != nil { // clients could differ on which to read
				s.err = ErrMalformed
			}
			r.Kind, r.Result, r.resultEnd = Response, value, s.offset()-start
		case "error":
			r.Kind = Response
		}
	}
	r.Raw = s.data[start:s.offset()]
	if r.Kind != Response && r.Method != "" {
		r.Kind = Notification
		if r.ID != nil {
			r.Kind = Request
		}
	}
	return r
}

// Glance reads only as much of a server's message as shows its method, or that
// it is an answer. The data may be cut short, and may then show neither.
func Glance(data []byte) (method string, answer bool) {
	s := newScanner(data, lenient...)
	defer s.free()
	for entered := s.enter('{'); entered && s.more(); s.value() {
		switch string(s.name()) {
		case "method":
			return string(unquote(s.value())), false
		case "result", "error":
			return "", true
		}
	}
	return "", false
}

// SameID reports whether two ids mean the same, though a server may have
// escaped a string or rounded a number in its own way.
func SameID(a, b []byte) bool {
	switch kind := kindOf(a); {
	case kind != kindOf(b):
		return false
	case kind == '"':
		return bytes.Equal(unquote(a), unquote(b))
	case kind == '0':
		x, _ := strconv.ParseFloat(string(a), 64)
		y, _ := strconv.ParseFloat(string(b), 64)
		return x == y
	}
	return false
}

// Characters counts what a model would read of a tool result: the text in
// content, or structuredContent as compact JSON where that is longer.
func Characters(result []byte) int {
	s := newScanner(result, lenient...)
	defer s.free()
	var text, structured int
	for entered := s.enter('{'); entered && s.more(); {
		switch name := s.name(); {
		case string(name) == "content" && s.enter('['):
			for s.more() {
				text += s.textCharacters()
			}
		case string(name) == "structuredContent":
			compact, _ := jsontext.AppendFormat(nil, s.value(), lenient...)
			structured = max(structured, utf8.RuneCount(compact))
		default:
			s.value()
		}
	}
	return max(text, structured)
}

// textCharacters counts the text of one content block, or of the resource that it embeds.
func (s *scanner) textCharacters() (n int) {
	if !s.enter('{') {
		s.value()
		return 0
	}
	for s.more() {
		switch string(s.name()) {
		case "text":
			n += utf8.RuneCount(unquote(s.value()))
		case "resource":
			n += s.textCharacters()
		default:
			s.value()
		}
	}
	return n
}
