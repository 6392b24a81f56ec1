package message

import (
	"bytes"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// scanner walks JSON in place. Its first error sticks, and ends every loop.
type scanner struct {
	decoder jsontext.Decoder
	source  bytes.Buffer
	data    []byte
	err     error
}

// lenient reads what a server wrote, which is not ours to refuse.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

var byteOrderMark = []byte("\uFEFF")

var scanners = sync.Pool{New: func() any { return new(scanner) }}

func newScanner(data []byte, options ...jsontext.Options) *scanner {
	s := scanners.Get().(*scanner)
	s.data, s.source, s.err = data, *bytes.NewBuffer(data), nil
	s.decoder.Reset(&s.source, options...)
	return s
}

func (s *scanner) free() {
	// A pooled scanner must not keep a large body, or its table of names, alive.
	if len(s.data) <= 4<<10 {
		scanners.Put(s)
	}
}

func (s *scanner) peek() jsontext.Kind { return s.decoder.PeekKind() }

func (s *scanner) offset() int { return int(s.decoder.InputOffset()) }

// enter steps into the next value if it is of kind, '{' or '['.
func (s *scanner) enter(kind jsontext.Kind) bool {
	if s.err != nil || s.peek() != kind {
		return false
	}
	_, s.err = s.decoder.ReadToken()
	return s.err == nil
}

// more reports whether the current object or array goes on, and leaves it if not.
func (s *scanner) more() bool {
	if s.err != nil {
		return false
	}
	if kind := s.peek(); kind != '}' && kind != ']' && kind != 0 {
		return true
	}
	_, s.err = s.decoder.ReadToken()
	return false
}

// value returns the next value as it was written, or nil after an error.
func (s *scanner) value() []byte {
	if s.err != nil {
		return nil
	}
	var value jsontext.Value
	if value, s.err = s.decoder.ReadValue(); s.err != nil {
		return nil
	}
	end := s.offset()
	return s.data[end-len(value) : end : end]
}

// name returns the next member's name, unescaped.
func (s *scanner) name() []byte { return unquote(s.value()) }

// unquote returns the text of a well-formed JSON string, or nil for any other value.
func unquote(value []byte) []byte {
	if kindOf(value) != '"' {
		return nil
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, value) // what is not UTF-8 becomes U+FFFD
	return text
}

func kindOf(value []byte) jsontext.Kind { return jsontext.Value(value).Kind() }
