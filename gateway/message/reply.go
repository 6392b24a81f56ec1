package message

import (
	"bytes"
	"slices"
	"strconv"
)

// Reply is one message from a server.
type Reply struct {
	Kind   Kind
	Method string
	// Raw is the whole message. ID and Result are slices of it, or nil.
	Raw, ID, Result []byte
	Outline         Outline
	// resultEnd is where Result ends in Raw.
	resultEnd int
}

// WithResult returns the message with another result, and no other change.
func (r Reply) WithResult(result []byte) []byte {
	return slices.Concat(r.Raw[:r.resultEnd-len(r.Result)], result, r.Raw[r.resultEnd:])
}

// LooksLikeJSON reports whether data begins as an object or an array does.
func LooksLikeJSON(data []byte) bool {
	kind := kindOf(bytes.TrimPrefix(data, byteOrderMark))
	return kind == '{' || kind == '['
}

// ReadReplies splits a JSON body, or an event's data, into its messages.
func ReadReplies(data []byte) (replies []Reply, batch bool, err error) {
	data = bytes.TrimPrefix(data, byteOrderMark)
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
		switch string(s.name()) {
		case "id":
			r.ID = s.value()
		case "method":
			r.Method = string(unquote(s.value()))
		case "result":
			if r.Result != nil { // clients could differ on which to read
				s.err = ErrMalformed
			}
			r.Result, r.Outline = s.result()
			r.Kind, r.resultEnd = Response, s.offset()-start
		case "error":
			r.Kind = Response
			s.value()
		default:
			s.value()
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
