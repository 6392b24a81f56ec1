package inputschema

import (
	"bytes"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// reader reads JSON in place.
type reader struct {
	jsontext.Decoder
	source bytes.Buffer
}

var (
	readers = sync.Pool{New: func() any { return new(reader) }}
	// lenient skips checks that arguments have already passed.
	lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
)

func newReader(text []byte) *reader {
	r := readers.Get().(*reader)
	r.reset(text)
	return r
}

func (r *reader) reset(text []byte) {
	r.source = *bytes.NewBuffer(text)
	r.Reset(&r.source, lenient...)
}

func (r *reader) free() {
	r.reset(nil) // or the pool keeps a large body alive
	readers.Put(r)
}

// step passes one token.
func (r *reader) step() bool {
	_, err := r.ReadToken()
	return err == nil
}

// raw returns the next value as written, or nil if it is not JSON.
func (r *reader) raw() []byte {
	value, _ := r.ReadValue()
	return value
}

// text returns the content of the next value, a string. It is good until the
// next read.
func (r *reader) text() ([]byte, bool) {
	quoted := r.raw()
	if len(quoted) >= 2 && bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1], true
	}
	text, err := jsontext.AppendUnquote(nil, quoted)
	return text, err == nil
}
