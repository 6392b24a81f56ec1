package tools

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// page is one tools/list result, located but not decoded.
type page struct {
	result []byte
	tools  []definition
}

// definition is one tool as the upstream wrote it.
type definition struct {
	// name is empty if it is missing, or if two parsers could disagree on it.
	name string
	raw  []byte
	end  int // the offset in the result just past raw
}

// readPage locates the tools in a tools/list result.
func readPage(result []byte) (page, error) {
	// What is inside a definition is the client's business, flaws included.
	dec := jsontext.NewDecoder(bytes.NewBuffer(result), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	p := page{result: result}
	unique, err := readMember(dec, "tools", func() error { return p.readTools(dec) })
	switch {
	case err != nil:
		return page{}, fmt.Errorf("reading the list of tools: %w", err)
	case !unique:
		return page{}, errors.New(`the list of tools is not an object with one "tools" member`)
	}
	return p, nil
}

func (p *page) readTools(dec *jsontext.Decoder) error {
	switch token, err := dec.ReadToken(); {
	case err != nil || token.Kind() == jsontext.KindNull:
		return err
	case token.Kind() != jsontext.KindBeginArray:
		return errors.New(`"tools" is not an array`)
	}
	for dec.PeekKind() != jsontext.KindEndArray {
		var tool definition
		previous := dec.InputOffset()
		unique, err := readMember(dec, "name", func() error {
			value, err := dec.ReadValue()
			if name, err := jsontext.AppendUnquote(nil, value); err == nil {
				tool.name = string(name)
			}
			return err
		})
		if err != nil {
			return err
		}
		if !unique {
			tool.name = ""
		}
		tool.end = int(dec.InputOffset())
		tool.raw = bytes.TrimLeft(p.result[previous:tool.end], ", \t\r\n")
		p.tools = append(p.tools, tool)
	}
	_, err := dec.ReadToken()
	return err
}

// readMember consumes a value, leaving its member called name to read. unique
// is false unless the value is an object with that member once, and no other
// that a parser which ignores case would take for it.
func readMember(dec *jsontext.Decoder, name string, read func() error) (unique bool, err error) {
	if dec.PeekKind() != jsontext.KindBeginObject {
		return false, dec.SkipValue()
	}
	if _, err := dec.ReadToken(); err != nil {
		return false, err
	}
	found, alike := false, 0
	for dec.PeekKind() != jsontext.KindEndObject {
		token, err := dec.ReadToken()
		if err != nil {
			return false, err
		}
		key := token.String()
		if strings.EqualFold(key, name) {
			alike++
		}
		if key == name {
			found, err = true, read()
		} else {
			_, err = dec.ReadValue()
		}
		if err != nil {
			return false, err
		}
	}
	_, err = dec.ReadToken()
	return found && alike == 1, err
}

// without returns the result less the tools at the hidden indexes, which
// ascend. Every other byte stays.
func (p page) without(hidden []int) []byte {
	if len(hidden) == 0 {
		return p.result
	}
	first, last := p.tools[0], p.tools[len(p.tools)-1]
	out := append(make([]byte, 0, len(p.result)), p.result[:first.end-len(first.raw)]...)
	empty := true
	for i, tool := range p.tools {
		switch {
		case len(hidden) > 0 && hidden[0] == i:
			hidden = hidden[1:]
		case empty:
			out, empty = append(out, tool.raw...), false
		default:
			out = append(out, p.result[p.tools[i-1].end:tool.end]...) // with its comma
		}
	}
	return append(out, p.result[last.end:]...)
}
