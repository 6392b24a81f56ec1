package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadText returns an operator's text file as UTF-8, whether it was saved
// plainly, with a byte order mark, or as UTF-16.
func ReadText(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

// ReadJSON is [ReadText] for a file that must be JSON. It names the line of a mistake.
func ReadJSON(path string) ([]byte, error) {
	data, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); ok {
		return nil, fmt.Errorf("%s: line %d is not JSON: %w", path, 1+bytes.Count(data[:syntax.Offset], []byte("\n")), syntax)
	}
	if !utf8.Valid(data) {
		return nil, fmt.Errorf("%s is not UTF-8; save it as UTF-8", path)
	}
	return data, nil
}
