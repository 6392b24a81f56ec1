package message

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Modern is the first revision whose requests carry an envelope and mirror it
// in headers, and the newest that the gateway knows.
const Modern = "2026-07-28"

// Headers of the protocol, in the form that indexes an [http.Header].
const (
	HeaderRevision = "Mcp-Protocol-Version"
	HeaderSession  = "Mcp-Session-Id"
	headerMethod   = "Mcp-Method"
	headerName     = "Mcp-Name"
)

// IsModern reports whether the headers or the body name [Modern] or a later revision.
func (b Body) IsModern(header http.Header) bool {
	for i := range b.Messages {
		if isModern(b.Messages[i].revision) {
			return true
		}
	}
	return slices.ContainsFunc(header[HeaderRevision], func(values string) bool {
		// A proxy may have folded repeated headers into one.
		for value := range strings.SplitSeq(values, ",") {
			if isModern(strings.TrimSpace(value)) {
				return true
			}
		}
		return false
	})
}

func isModern(revision string) bool {
	if revision <= Modern {
		return revision == Modern
	}
	_, err := time.Parse(time.DateOnly, revision)
	return err == nil
}

// CheckModern holds a modern body to its envelope, and its headers to the body.
func (b Body) CheckModern(header http.Header) *Fault {
	if b.Batch {
		return faultf(CodeInvalidRequest, "Revision %s has no batches; send one message per request.", Modern)
	}
	m := &b.Messages[0]
	required := m.Kind == Request
	switch {
	case required && m.revision == "":
		return faultf(CodeInvalidParams, "The request lacks params._meta[%q]; send the revision there, as a string.", metaRevision)
	case required && !m.hasCapabilities:
		return faultf(CodeInvalidParams, "The request lacks params._meta[%q]; send an object there, even an empty one.", metaCapabilities)
	}
	fault := cmp.Or(
		checkMirror(header, HeaderRevision, cmp.Or(m.revision, header.Get(HeaderRevision)), required),
		checkMirror(header, headerMethod, m.Method, required),
	)
	want := m.Target
	if _, acts := (targets{}).of(m.Method); !acts { // a later method may mirror something that we do not know
		want, _ = decodeName(strings.Trim(header.Get(headerName), " \t"))
	}
	return cmp.Or(fault, checkMirror(header, headerName, want, required && m.Target != ""))
}

func checkMirror(header http.Header, name, want string, required bool) *Fault {
	values := header[name]
	if name == HeaderRevision {
		name = "MCP-Protocol-Version"
	}
	switch {
	case len(values) == 0 && !required:
		return nil
	case len(values) == 0:
		return faultf(CodeHeaderMismatch, "The %s header is missing; send it with the value in the body.", name)
	case len(values) > 1:
		return faultf(CodeHeaderMismatch, "The %s header is repeated; send it once.", name)
	}
	value := strings.Trim(values[0], " \t")
	if !isPlain(value) {
		return faultf(CodeHeaderMismatch, "The %s header is not visible ASCII; send such a name as =?base64?…?=.", name)
	}
	if name == headerName {
		var err error
		if value, err = decodeName(value); err != nil {
			return faultf(CodeHeaderMismatch, "The %s header is not valid base64; use the standard alphabet, with padding.", name)
		}
	}
	if value != want {
		return faultf(CodeHeaderMismatch, "The %s header says %q but the body says %q; make them agree.", name, Clip(value), Clip(want))
	}
	return nil
}

// Mirror returns a JSON string, number or boolean as an Mcp-Param header
// carries it. Other values have no such form.
func Mirror(value []byte) (string, bool) {
	switch kindOf(value) {
	case '0', 't', 'f':
		return string(value), true
	case '"':
		text := string(unquote(value))
		if _, wrapped := unwrap(text); wrapped || !isPlain(text) || text != strings.TrimSpace(text) {
			text = "=?base64?" + base64.StdEncoding.EncodeToString([]byte(text)) + "?="
		}
		return text, true
	}
	return "", false
}

func decodeName(value string) (string, error) {
	encoded, wrapped := unwrap(value)
	if !wrapped {
		return value, nil
	}
	decoded, err := base64.StdEncoding.Strict().DecodeString(encoded)
	return string(decoded), err
}

func unwrap(value string) (encoded string, wrapped bool) {
	if encoded, wrapped = strings.CutPrefix(value, "=?base64?"); !wrapped {
		return "", false
	}
	return strings.CutSuffix(encoded, "?=")
}

func isPlain(value string) bool {
	return !strings.ContainsFunc(value, func(r rune) bool { return (r < ' ' || r > '~') && r != '\t' })
}
