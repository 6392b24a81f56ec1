package inputschema

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Bounds, in bytes, on the parts of a sentence.
const (
	maxSentence = 3000
	maxList     = 2400
	maxLiteral  = 200 // a value or pattern from the schema
	maxName     = 48  // a name, which the caller may have chosen
)

// anything is the description of a schema that has no plain keywords.
const anything = "a value"

// describe says what n allows of a value itself, as in "an integer from 1 to 100".
func describe(n *node) string {
	if own := describeOwn(n); own != anything {
		return own
	}
	n = resolved(n)
	choices := slices.Concat(n.AnyOf, n.OneOf)
	if own := describeOwn(n); own != anything || len(choices) == 0 {
		return own
	}
	var texts []string
	for _, choice := range choices {
		texts = append(texts, describeOwn(resolved(choice)))
	}
	return list(slices.Compact(texts), ", or ")
}

func describeOwn(n *node) string {
	switch {
	case n.Const != nil:
		return literal(*n.Const)
	case n.Enum != nil:
		texts := make([]string, len(n.Enum.Values))
		for i, value := range n.Enum.Values {
			texts[i] = literal(value)
		}
		return "one of " + list(texts, ", ")
	}
	words := []string{
		describeTypes(n),
		describeRange(n),
		describeCount(n.MinLength, n.MaxLength, "character"),
		describeCount(n.MinItems, n.MaxItems, "item"),
		describeCount(n.MinProperties, n.MaxProperties, "member"),
	}
	if n.MultipleOf != nil {
		words = append(words, "that is a multiple of "+decimalText(n.MultipleOf))
	}
	if n.Pattern != nil {
		words = append(words, "matching /"+clip(n.Pattern.String(), maxLiteral)+"/")
	}
	text := strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), " ")
	if types := typeNames(n); len(types) > 1 && slices.Contains(types, "null") {
		text += ", or null"
	}
	return text
}

func typeNames(n *node) []string {
	if n.Types == nil {
		return nil
	}
	return n.Types.ToStrings()
}

// describeTypes leaves out null, unless it stands alone.
func describeTypes(n *node) string {
	var nouns []string
	for _, name := range typeNames(n) {
		switch name {
		case "null":
		case "integer", "array", "object":
			nouns = append(nouns, "an "+name)
		default:
			nouns = append(nouns, "a "+name)
		}
	}
	switch {
	case n.Types == nil:
		return anything
	case nouns == nil:
		return "null"
	}
	return strings.Join(nouns, " or ")
}

func describeRange(n *node) string {
	if n.Minimum != nil && n.Maximum != nil && n.ExclusiveMinimum == nil && n.ExclusiveMaximum == nil {
		return "from " + decimalText(n.Minimum) + " to " + decimalText(n.Maximum)
	}
	var ends []string
	add := func(words string, bound *big.Rat) {
		if bound != nil {
			ends = append(ends, words+decimalText(bound))
		}
	}
	add("no less than ", n.Minimum)
	add("greater than ", n.ExclusiveMinimum)
	add("no greater than ", n.Maximum)
	add("less than ", n.ExclusiveMaximum)
	return strings.Join(ends, " and ")
}

func describeCount(least, most *int, unit string) string {
	switch {
	case least == nil && most == nil:
		return ""
	case most == nil:
		return "of at least " + counted(*least, unit)
	case least == nil:
		return "of at most " + counted(*most, unit)
	case *least == *most:
		return "of exactly " + counted(*most, unit)
	}
	return fmt.Sprintf("of %d to %s", *least, counted(*most, unit))
}

func counted(n int, unit string) string {
	if n == 1 {
		return "1 " + unit
	}
	return fmt.Sprintf("%d %ss", n, unit)
}

func decimalText(r *big.Rat) string {
	places, _ := r.FloatPrec()
	if text := r.FloatString(places); len(text) <= 40 {
		return text
	}
	return new(big.Float).SetPrec(64).SetRat(r).Text('g', 17)
}

var numbersAsWritten = json.WithMarshalers(json.MarshalFunc(func(n number) ([]byte, error) { return []byte(n), nil }))

// literal returns a decoded value as JSON.
func literal(value any) string {
	text, _ := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true), numbersAsWritten)
	return clip(string(text), maxLiteral)
}

// list joins as many texts as fit in maxList, and counts the rest.
func list(texts []string, separator string) string {
	size := 0
	for i, text := range texts {
		if size += len(text) + len(separator); size > maxList && i > 0 {
			return fmt.Sprintf("%s (and %d more)", strings.Join(texts[:i], separator), len(texts)-i)
		}
	}
	return strings.Join(texts, separator)
}

func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	for !utf8.RuneStart(text[size]) {
		size--
	}
	return text[:size] + "…"
}
