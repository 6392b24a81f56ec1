package message

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// NoTools is a tools/list result with nothing in it, that no client may cache.
const NoTools = `{"resultType":"complete","tools":[],"ttlMs":0,"cacheScope":"private"}`

// AppendString appends text as a JSON string.
func AppendString(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // what is not UTF-8 becomes U+FFFD
	return dst
}

// Error writes a JSON-RPC error. With a nil id it has none, because no
// revision allows null.
func Error(id []byte, code int, text string) []byte {
	out := append(make([]byte, 0, 64+len(id)+len(text)), `{"jsonrpc":"2.0",`...)
	if id != nil {
		out = append(append(append(out, `"id":`...), id...), ',')
	}
	out = strconv.AppendInt(append(out, `"error":{"code":`...), int64(code), 10)
	return append(AppendString(append(out, `,"message":`...), text), "}}"...)
}

// Result writes a JSON-RPC result.
func Result(id, result []byte) []byte {
	return slices.Concat(ResultPrefix(id), result, []byte("}"))
}

// ResultPrefix is all of [Result] that comes before the result; "}" is all after it.
func ResultPrefix(id []byte) []byte {
	return slices.Concat([]byte(`{"jsonrpc":"2.0","id":`), id, []byte(`,"result":`))
}

// ToolError writes the result of a failed tool call, in a form that clients
// of both eras accept.
func ToolError(text string) []byte {
	out := []byte(`{"resultType":"complete","isError":true,"content":[{"type":"text","text":`)
	return append(AppendString(out, text), "}]}"...)
}

// FindID returns the id of the message that data begins, even if data is cut
// short or wrong further on. It returns nil unless there is exactly one.
func FindID(data []byte) (id []byte) {
	data = bytes.TrimPrefix(data, byteOrderMark)
	s := newScanner(data, lenient...)
	defer s.free()
	for entered := s.enter('{'); entered && s.more(); {
		if name, value := s.name(), s.value(); string(name) == "id" {
			// A number at the very end may have lost digits.
			if id != nil || value == nil || s.offset() == len(data) && kindOf(value) == '0' {
				return nil
			}
			id = value
		}
	}
	if kind := kindOf(id); kind != '"' && kind != '0' || !jsontext.Value(id).IsValid() {
		return nil
	}
	return id
}
