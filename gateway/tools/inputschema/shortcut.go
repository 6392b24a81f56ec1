package inputschema

import (
	"bytes"
	"cmp"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// shortcut recognises plainly valid input as it is read, with no decoding. It
// knows only the common keywords, and never refuses: what it does not admit
// goes to the library. It has a rule for each kind of value that it admits.
type shortcut struct {
	all           bool
	null, boolean bool
	text          *textRule
	number        *numberRule
	object        *objectRule
	array         *arrayRule
}

type textRule struct {
	length  span
	choices map[string]bool // nil for any
	pattern *regexp.Regexp
}

type numberRule struct {
	integer     bool
	least, most bound
}

type objectRule struct {
	members  map[string]memberRule
	others   *shortcut
	required int
}

type memberRule struct {
	*shortcut
	required bool
}

type arrayRule struct {
	length span
	items  *shortcut
}

// admits consumes the next value, or part of it if it reports false.
func (s *shortcut) admits(r *reader) bool {
	switch kind := r.PeekKind(); {
	case s.all:
		return r.raw() != nil
	case kind == jsontext.KindBeginObject:
		return s.object != nil && r.step() && s.object.admits(r) && r.step()
	case kind == jsontext.KindBeginArray:
		return s.array != nil && r.step() && s.array.admits(r) && r.step()
	case kind == jsontext.KindString:
		text, ok := r.text()
		return ok && s.text != nil && s.text.admits(text)
	case kind == jsontext.KindNumber:
		return s.number != nil && s.number.admits(r.raw())
	case kind == jsontext.KindNull:
		return s.null && r.step()
	}
	return s.boolean && r.step()
}

func (o *objectRule) admits(r *reader) bool {
	required := 0
	for r.PeekKind() != jsontext.KindEndObject {
		name, ok := r.text()
		member := o.members[string(name)]
		if !ok || !cmp.Or(member.shortcut, o.others).admits(r) {
			return false
		}
		if member.required {
			required++
		}
	}
	return required == o.required
}

func (a *arrayRule) admits(r *reader) bool {
	length := 0
	for ; r.PeekKind() != jsontext.KindEndArray; length++ {
		if !a.items.admits(r) {
			return false
		}
	}
	return a.length.holds(length)
}

func (t *textRule) admits(text []byte) bool {
	// A character has one to four bytes, which usually spares counting them.
	fits := t.length.holds(len(text)) && t.length.holds((len(text)+3)/4) || t.length.holds(utf8.RuneCount(text))
	return fits && (t.choices == nil || t.choices[string(text)]) && (t.pattern == nil || t.pattern.Match(text))
}

func (n *numberRule) admits(text []byte) bool {
	whole := !bytes.ContainsAny(text, ".eE")
	value, err := strconv.ParseFloat(string(text), 64)
	exact := whole && math.Abs(value) < 1<<53
	return err == nil && (whole || !n.integer) &&
		(value > n.least.value || exact && n.least.reachable && value == n.least.value) &&
		(value < n.most.value || exact && n.most.reachable && value == n.most.value)
}

// span is a range of counts, with both ends in it.
type span struct{ least, most int }

func newSpan(least, most *int) span {
	return span{least: *cmp.Or(least, new(0)), most: *cmp.Or(most, new(math.MaxInt))}
}

func (s span) holds(n int) bool { return s.least <= n && n <= s.most }

// bound is one end of a range of numbers, rounded. Rounding keeps order, so
// only a number that rounds to the same value is in doubt.
type bound struct {
	value float64
	// reachable says that value is exact, and itself allowed.
	reachable bool
}

// newBound takes the side, -1 or +1, on which numbers are out of range.
func newBound(inclusive, exclusive *big.Rat, side int) bound {
	if exclusive != nil && (inclusive == nil || exclusive.Cmp(inclusive) != side) {
		value, _ := exclusive.Float64()
		return bound{value: value}
	}
	if inclusive != nil {
		value, exact := inclusive.Float64()
		return bound{value: value, reachable: exact}
	}
	return bound{value: math.Inf(side)}
}
