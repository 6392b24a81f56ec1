package tools

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"
)

// form is a whole definition in canonical JSON (RFC 8785, but with integers
// kept exact), so that key order, spacing and escapes make no difference.
type form string

// ambiguous is the form of a definition that repeats a key. No lock holds it.
const ambiguous form = ""

func canonical(raw []byte) form {
	value := jsontext.Value(raw).Clone()
	if value.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.AllowInvalidUTF8(true)) != nil {
		return ambiguous
	}
	return form(value)
}

// formsByName returns the distinct forms of each named tool, sorted.
func formsByName(tools []definition) map[string][]form {
	byName := map[string][]form{}
	for _, tool := range tools {
		if tool.name != "" {
			byName[tool.name] = append(byName[tool.name], canonical(tool.raw))
		}
	}
	for name, forms := range byName {
		slices.Sort(forms)
		byName[name] = slices.Compact(forms)
	}
	return byName
}

// Visible spells out, as JSON escapes, every character but the newline that
// would steer a terminal or that a reviewer could not see.
func Visible(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r == '\n' || unicode.IsPrint(r) && !unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
