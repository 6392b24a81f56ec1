package inputschema

import (
	"cmp"
	"slices"
)

// shortcuts builds each schema's shortcut once, so that references may loop.
type shortcuts map[*node]*shortcut

func (built shortcuts) of(n *node) *shortcut {
	if s := built[n]; s != nil {
		return s
	}
	s := &shortcut{}
	built[n] = s
	switch {
	case n == nil:
		s.all = true
	case n.Bool != nil:
		s.all = *n.Bool
	case hasRareKeywords(n):
	case len(inPlace(n)) == 0:
		built.addOwnRules(s, n)
	case hasCommonKeywords(n):
	case len(inPlace(n)) == len(n.AnyOf), len(inPlace(n)) == 1 && (n.Ref != nil || n.AllOf != nil):
		for _, choice := range inPlace(n) {
			s.admitAlso(built.of(choice))
		}
	}
	return s
}

func hasRareKeywords(n *node) bool {
	prefix, _ := itemSchemas(n)
	return n.MultipleOf != nil ||
		n.MinProperties != nil || n.MaxProperties != nil || n.PropertyNames != nil || len(n.PatternProperties) > 0 ||
		n.Dependencies != nil || n.DependentRequired != nil || n.UnevaluatedProperties != nil ||
		prefix != nil || n.AdditionalItems != nil || n.Contains != nil || n.UnevaluatedItems != nil || wantsUniqueItems(n)
}

func hasCommonKeywords(n *node) bool {
	_, items := itemSchemas(n)
	return n.Types != nil || n.Enum != nil || n.Const != nil ||
		n.MinLength != nil || n.MaxLength != nil || n.Pattern != nil ||
		n.Minimum != nil || n.Maximum != nil || n.ExclusiveMinimum != nil || n.ExclusiveMaximum != nil ||
		n.Properties != nil || n.Required != nil || n.AdditionalProperties != nil ||
		n.MinItems != nil || n.MaxItems != nil || items != nil
}

// admitAlso takes other's rule for each kind that s has none for.
func (s *shortcut) admitAlso(other *shortcut) {
	s.all, s.null, s.boolean = s.all || other.all, s.null || other.null, s.boolean || other.boolean
	s.text, s.number = cmp.Or(s.text, other.text), cmp.Or(s.number, other.number)
	s.object, s.array = cmp.Or(s.object, other.object), cmp.Or(s.array, other.array)
}

func (built shortcuts) addOwnRules(s *shortcut, n *node) {
	is := func(name string) bool { return n.Types == nil || slices.Contains(typeNames(n), name) }
	if is("string") {
		s.text = newTextRule(n)
	}
	if n.Enum != nil || n.Const != nil {
		return
	}
	s.null, s.boolean = is("null"), is("boolean")
	if is("number") || is("integer") {
		s.number = &numberRule{
			integer: !is("number"),
			least:   newBound(n.Minimum, n.ExclusiveMinimum, -1),
			most:    newBound(n.Maximum, n.ExclusiveMaximum, +1),
		}
	}
	// Both rules are in place before their children, which may refer back to s.
	if is("array") {
		s.array = &arrayRule{length: newSpan(n.MinItems, n.MaxItems)}
	}
	if is("object") {
		s.object = &objectRule{members: map[string]memberRule{}, others: &shortcut{}, required: len(n.Required)}
		built.addMembers(s.object, n)
	}
	if s.array != nil {
		_, items := itemSchemas(n)
		s.array.items = built.of(items)
	}
}

func (built shortcuts) addMembers(rule *objectRule, n *node) {
	if !closed(n) {
		additional, _ := n.AdditionalProperties.(*node)
		rule.others = built.of(additional)
	}
	for name, property := range n.Properties {
		rule.members[name] = memberRule{shortcut: built.of(property)}
	}
	for _, name := range n.Required {
		rule.members[name] = memberRule{shortcut: cmp.Or(rule.members[name].shortcut, rule.others), required: true}
	}
}

func newTextRule(n *node) *textRule {
	rule := &textRule{length: newSpan(n.MinLength, n.MaxLength)}
	if p, ok := n.Pattern.(*pattern); ok {
		rule.pattern = p.compiled
	}
	var choices []any
	switch {
	case n.Enum != nil && n.Const != nil:
		return nil
	case n.Enum != nil:
		choices = n.Enum.Values
	case n.Const != nil:
		choices = []any{*n.Const}
	default:
		return rule
	}
	rule.choices = map[string]bool{}
	for _, choice := range choices {
		if text, ok := choice.(string); ok {
			rule.choices[text] = true
		}
	}
	return rule
}
