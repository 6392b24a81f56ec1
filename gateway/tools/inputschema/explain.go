package inputschema

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// MaxFaults is the number of faults worth reporting at once.
const MaxFaults = 8

const (
	// maxPath is the number of steps shown of the way to a value.
	maxPath = 8
	// maxWorded bounds the failures put into words, since nested alternatives
	// can hold far more than would be shown.
	maxWorded = 200
)

type failure = jsonschema.ValidationError

// explainer turns the library's tree of failures into sentences. They never
// quote the caller's values, and only the start of a name.
type explainer struct {
	nodes     map[string]*node
	arguments any
	rounded   bool // a number was changed by tame
	worded    int
}

// explain returns at most limit sentences, and none if no failure is certain.
func (e *explainer) explain(failures []*failure, limit int) []string {
	slices.SortStableFunc(failures, inOrder) // the library ranges over maps
	var sentences []string
	for _, f := range failures {
		if len(sentences) == limit || len(sentences) > 0 && e.worded > maxWorded {
			break
		}
		if !e.certain(f) {
			continue
		}
		for _, sentence := range e.sentences(f, limit) {
			if sentence = clip(sentence, maxSentence); len(sentences) < limit && !slices.Contains(sentences, sentence) {
				sentences = append(sentences, sentence)
			}
		}
	}
	return sentences
}

// certain is false for a failure that rounding could have caused.
func (e *explainer) certain(f *failure) bool {
	if !e.rounded {
		return true
	}
	switch f.ErrorKind.(type) {
	case *kind.MultipleOf, *kind.UniqueItems:
		return false
	case *kind.AnyOf, *kind.OneOf:
		return !slices.ContainsFunc(f.Causes, func(f *failure) bool { return !e.certain(f) })
	case *kind.Group, *kind.AllOf, *kind.Reference:
		return slices.ContainsFunc(f.Causes, e.certain)
	}
	return true
}

func (e *explainer) sentences(f *failure, limit int) []string {
	e.worded++
	n, subject := e.nodes[f.SchemaURL], e.subject(f.InstanceLocation)
	one := func(format string, args ...any) []string { return []string{fmt.Sprintf(format, args...)} }
	switch k := f.ErrorKind.(type) {
	case *kind.Group, *kind.AllOf, *kind.Reference:
		return e.explain(f.Causes, limit)
	case *kind.AnyOf, *kind.OneOf:
		if len(f.Causes) == 0 {
			return one("%s must fit exactly one of the schema's alternatives, not several", subject)
		}
		return e.alternatives(f, limit)
	case *kind.Required:
		return e.missing(f, k.Missing, "")
	case *kind.DependentRequired:
		return e.missing(f, k.Missing, " along with "+e.member(f, k.Prop))
	case *kind.Dependency:
		return e.missing(f, k.Missing, " along with "+e.member(f, k.Prop))
	case *kind.AdditionalProperties:
		return []string{e.unexpected(f, k.Properties)}
	case *kind.PropertyNames:
		return one("%s is not allowed as a name, which must be %s", strconv.Quote(clip(k.Property, maxName)), describe(n))
	case *kind.FalseSchema:
		return one("%s is not allowed", subject)
	case *kind.Not:
		if len(n.Not.Required) > 0 {
			return one("%s must not have %s", subject, list(quotedAll(n.Not.Required), " together with "))
		}
		return one("%s must not be %s", subject, strings.Replace(describe(n.Not), anything, "a value that the schema excludes", 1))
	case *kind.UniqueItems:
		return one("%s must not repeat an item, as it does at %d and %d", subject, k.Duplicates[0], k.Duplicates[1])
	case *kind.AdditionalItems:
		prefix, _ := itemSchemas(n)
		return one("%s must have at most %s", subject, counted(len(prefix), "item"))
	case *kind.Contains:
		return one("%s must contain %s", subject, describe(n.Contains))
	case *kind.MinContains:
		return one("%s must contain %s at least %s", subject, describe(n.Contains), counted(k.Want, "time"))
	case *kind.MaxContains:
		return one("%s must contain %s at most %s", subject, describe(n.Contains), counted(k.Want, "time"))
	case *kind.Type:
		return one("%s must be %s (got %s)", subject, describe(n), k.Got)
	}
	return one("%s must be %s", subject, describe(n))
}

// alternatives explains a value that fits no branch of anyOf or oneOf. Where
// one branch is plainly the one meant, its faults are the answer.
func (e *explainer) alternatives(f *failure, limit int) []string {
	if !slices.ContainsFunc(f.Causes, func(branch *failure) bool { return !plain(branch, f) }) {
		n := e.nodes[f.SchemaURL]
		return []string{e.subject(f.InstanceLocation) + " must be " + describe(&node{AnyOf: n.AnyOf, OneOf: n.OneOf})}
	}
	branches := slices.DeleteFunc(slices.Clone(f.Causes), func(branch *failure) bool { return plain(branch, f) })
	if tagged := slices.DeleteFunc(slices.Clone(branches), func(branch *failure) bool { return wrongTag(branch, f) }); len(tagged) > 0 {
		branches = tagged
	}
	if len(branches) == 1 {
		return e.explain(branches, limit)
	}
	var ways []string
	for _, branch := range branches[:min(len(branches), 2*MaxFaults)] {
		ways = append(ways, strings.Join(e.explain([]*failure{branch}, min(limit, 2)), " and "))
		if e.worded > maxWorded {
			break
		}
	}
	if len(ways) < len(branches) {
		ways = append(ways, "fit another of the schema's alternatives")
	}
	if ways = slices.Compact(ways); len(ways) == 1 {
		return ways
	}
	return []string{"Either " + list(ways, "; or ")}
}

// plain reports whether describe covers all that is wrong with a branch of union.
func plain(branch, union *failure) bool {
	switch branch.ErrorKind.(type) {
	case *kind.Group, *kind.Reference:
		return !slices.ContainsFunc(branch.Causes, func(f *failure) bool { return !plain(f, union) })
	case *kind.Type, *kind.Const, *kind.Enum, *kind.Pattern, *kind.MinLength, *kind.MaxLength, *kind.MinItems, *kind.MaxItems,
		*kind.Minimum, *kind.Maximum, *kind.ExclusiveMinimum, *kind.ExclusiveMaximum, *kind.MultipleOf:
		return len(branch.InstanceLocation) == len(union.InstanceLocation)
	}
	return false
}

// wrongTag reports whether a branch of union fails on a member with one
// allowed value, which is how a union of objects tells its branches apart.
func wrongTag(branch, union *failure) bool {
	isMember := len(branch.InstanceLocation) == len(union.InstanceLocation)+1
	switch k := branch.ErrorKind.(type) {
	case *kind.Group, *kind.Reference:
		return slices.ContainsFunc(branch.Causes, func(f *failure) bool { return wrongTag(f, union) })
	case *kind.Const:
		return isMember
	case *kind.Enum:
		return isMember && len(k.Want) == 1
	}
	return false
}

func (e *explainer) missing(f *failure, names []string, because string) []string {
	var sentences []string
	for _, name := range names[:min(len(names), MaxFaults+1)] {
		sentence := e.member(f, name) + " is required" + because
		if property := e.nodes[f.SchemaURL].Properties[name]; property != nil && describe(property) != anything {
			sentence += ", and must be " + describe(property)
		}
		sentences = append(sentences, sentence)
	}
	return sentences
}

func (e *explainer) unexpected(f *failure, names []string) string {
	const shown = 3
	slices.Sort(names)
	var members []string
	for _, name := range names[:min(len(names), shown)] {
		members = append(members, e.member(f, name))
	}
	sentence := "Remove " + strings.Join(members, ", ")
	if len(names) > shown {
		sentence += fmt.Sprintf(" and %d more", len(names)-shown)
	}

	n := e.nodes[f.SchemaURL]
	allowed := quotedAll(slices.Sorted(maps.Keys(n.Properties)))
	for p := range n.PatternProperties {
		allowed = append(allowed, "those matching /"+clip(p.String(), maxLiteral)+"/")
	}
	slices.Sort(allowed[len(n.Properties):])
	if len(allowed) == 0 {
		return sentence + "; no names are allowed there"
	}
	return sentence + "; the allowed names are " + list(allowed, ", ")
}

func (e *explainer) member(f *failure, name string) string {
	return e.subject(append(slices.Clip(f.InstanceLocation), name))
}

// subject names the value at location, as in `filters[2].field`.
func (e *explainer) subject(location []string) string {
	if len(location) == 0 {
		return "The arguments"
	}
	var steps []string
	value := e.arguments
	for _, step := range location {
		array, isArray := value.([]any)
		if i, err := strconv.Atoi(step); isArray && err == nil && i < len(array) {
			steps, value = append(steps, "["+step+"]"), array[i]
			continue
		}
		object, _ := value.(map[string]any)
		steps, value = append(steps, "."+clip(step, maxName)), object[step]
	}
	if len(steps) > maxPath {
		steps = slices.Replace(steps, maxPath/2, len(steps)-maxPath/2, "…")
	}
	return strconv.Quote(strings.TrimPrefix(strings.Join(steps, ""), "."))
}

func quotedAll(names []string) []string {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = strconv.Quote(clip(name, maxLiteral))
	}
	return texts
}

// inOrder sorts failures by where they are, array indexes by number.
func inOrder(a, b *failure) int {
	if order := slices.CompareFunc(placeOf(a), placeOf(b), compareSteps); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.SchemaURL, b.SchemaURL), slices.Compare(a.ErrorKind.KeywordPath(), b.ErrorKind.KeywordPath()))
}

func compareSteps(a, b string) int {
	switch aIndex, bIndex := isIndex(a), isIndex(b); {
	case aIndex && bIndex:
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	case aIndex:
		return -1
	case bIndex:
		return 1
	}
	return cmp.Compare(a, b)
}

func isIndex(step string) bool { return step != "" && '0' <= step[0] && step[0] <= '9' }

// placeOf avoids the location of a wrong name, which the library overwrites.
func placeOf(f *failure) []string {
	if k, ok := f.ErrorKind.(*kind.PropertyNames); ok {
		return []string{k.Property}
	}
	return f.InstanceLocation
}
