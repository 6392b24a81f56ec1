package inputschema

import (
	"maps"
	"slices"
)

// reachable returns root and every schema that it leads to, each once.
func reachable(root *node) []*node {
	all, seen := []*node{root}, map[*node]bool{root: true}
	for i := 0; i < len(all); i++ {
		for _, child := range children(all[i]) {
			if !seen[child] {
				all, seen[child] = append(all, child), true
			}
		}
	}
	return all
}

func children(n *node) []*node {
	prefix, rest := itemSchemas(n)
	additional, _ := n.AdditionalProperties.(*node)
	all := slices.Concat(inPlace(n), prefix, []*node{rest, n.Contains, n.UnevaluatedItems, additional, n.PropertyNames, n.UnevaluatedProperties})
	all = slices.AppendSeq(all, maps.Values(n.Properties))
	all = slices.AppendSeq(all, maps.Values(n.PatternProperties))
	return slices.DeleteFunc(all, func(n *node) bool { return n == nil })
}

// inPlace returns the subschemas that apply to the same value as n.
func inPlace(n *node) []*node {
	var all []*node
	for _, child := range [...]*node{n.Ref, n.Not, n.If, n.Then, n.Else} {
		if child != nil {
			all = append(all, child)
		}
	}
	all = append(append(append(all, n.AllOf...), n.AnyOf...), n.OneOf...)
	for _, child := range n.DependentSchemas {
		all = append(all, child)
	}
	for _, dependency := range n.Dependencies {
		if child, ok := dependency.(*node); ok {
			all = append(all, child)
		}
	}
	return all
}

// itemSchemas returns the schemas of an array's first items and of the rest,
// however the draft spells them.
func itemSchemas(n *node) (prefix []*node, rest *node) {
	switch items := n.Items.(type) {
	case *node:
		return nil, items
	case []*node:
		rest, _ = n.AdditionalItems.(*node)
		return items, rest
	}
	return n.PrefixItems, n.Items2020
}

// resolved follows references to the schema that says something itself.
func resolved(n *node) *node {
	for range 8 { // references may form a loop
		switch {
		case n.Types != nil || n.Properties != nil:
			return n
		case n.Ref != nil:
			n = n.Ref
		case len(n.AllOf) == 1:
			n = n.AllOf[0]
		}
	}
	return n
}
