package inputschema

import (
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// relax removes from a whole graph of schemas the keywords that we do not
// judge. That makes a schema admit more, which under "not", "oneOf" or "if"
// would make its parent admit less, so those give way in turn. The result
// admits everything that the original does.
func relax(all []*node) {
	parents := map[*node][]*node{}
	for _, n := range all {
		for _, child := range children(n) {
			parents[child] = append(parents[child], n)
		}
	}
	loose := map[*node]bool{}
	var markLoose func(*node)
	markLoose = func(n *node) {
		if !loose[n] {
			loose[n] = true
			for _, parent := range parents[n] {
				markLoose(parent)
			}
		}
	}
	for _, n := range all {
		if dropUnjudged(n) {
			markLoose(n)
		}
	}
	for n := range loose {
		giveWay(n, loose)
	}
}

// dropUnjudged reports whether n had a keyword that we do not judge.
func dropUnjudged(n *node) bool {
	if n.Ref != nil && n.DraftVersion < 2019 {
		n.Const = nil // these drafts ignore what stands beside $ref
	}
	// Servers disagree on formats, and the cost of a dynamic reference cannot
	// be known beforehand.
	dropped := n.Format != nil || n.DynamicRef != nil || n.RecursiveRef != nil
	n.Format, n.DynamicRef, n.RecursiveRef = nil, nil, nil

	if unreadable(n.Pattern) {
		n.Pattern, dropped = nil, true
	}
	before := len(n.PatternProperties)
	maps.DeleteFunc(n.PatternProperties, func(p jsonschema.Regexp, _ *node) bool { return unreadable(p) })
	if len(n.PatternProperties) < before {
		n.AdditionalProperties, dropped = true, true
	}
	return dropped
}

// giveWay removes the keywords of n that count on a loose subschema to fail.
func giveWay(n *node, loose map[*node]bool) {
	isLoose := func(n *node) bool { return loose[n] }
	if loose[n.Not] {
		n.Not = nil
	}
	if loose[n.If] {
		n.If, n.Then, n.Else = nil, nil, nil
	}
	if loose[n.Contains] {
		n.MaxContains = nil
	}
	if slices.ContainsFunc(n.OneOf, isLoose) {
		anyOf := &node{DraftVersion: n.DraftVersion, Location: n.Location + "/oneOf", AnyOf: n.OneOf}
		n.OneOf, n.AllOf = nil, append(n.AllOf, anyOf)
	}
	n.UnevaluatedProperties, n.UnevaluatedItems = nil, nil
}
