package message

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// The codes that JSON-RPC and MCP define, as far as the gateway sends them.
const (
	CodeNotJSON        = -32700
	CodeInvalidRequest = -32600
	CodeInvalidParams  = -32602
	CodeHeaderMismatch = -32020
)

// Fault is why a body cannot be admitted. Its text is for the client.
type Fault struct {
	Code int
	Text string
}

func (f *Fault) Error() string { return f.Text }

func faultf(code int, format string, args ...any) *Fault {
	return &Fault{Code: code, Text: fmt.Sprintf(format, args...)}
}

// Clip shortens a caller's text to what a message or a log line should carry.
func Clip(text string) string {
	const most = 128
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}

func batchTooLong(maxBatch int) *Fault {
	if maxBatch < 1 {
		return faultf(CodeInvalidRequest, "This server takes no batches; send one message per request.")
	}
	return faultf(CodeInvalidRequest, "The batch has more than %d messages; split it.", maxBatch)
}

func explain(err error, data []byte) *Fault {
	syntax, located := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case len(bytes.TrimSpace(data)) == 0:
		return faultf(CodeNotJSON, "The body is empty; send a JSON-RPC message.")
	case bytes.HasPrefix(data, byteOrderMark):
		return faultf(CodeNotJSON, "The body starts with a byte order mark; send UTF-8 without one.")
	case !located || errors.Is(err, io.ErrUnexpectedEOF):
		return faultf(CodeNotJSON, "The body ends in the middle of its JSON; send all of it.")
	case errors.Is(err, jsontext.ErrDuplicateName):
		return faultf(CodeInvalidRequest, "The key %q is repeated, so parsers disagree on it; send it once.", Clip(syntax.JSONPointer.LastToken()))
	}
	return faultf(CodeNotJSON, "The body is not JSON at byte %d: %s.", syntax.ByteOffset, Clip(syntax.Err.Error()))
}
