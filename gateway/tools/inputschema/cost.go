package inputschema

import "strings"

// maxSteps bounds the work on one call. A step is about what the library
// spends on one small value: a microsecond, and 200 bytes if it is at fault.
const maxSteps = 400_000

// affordable reports whether judging value is sure to stay within maxSteps.
// The library cannot be interrupted, and a recursive schema with alternatives
// takes time exponential in the depth of its input, so this walks ahead of it,
// taking every branch.
func affordable(n *node, value any) bool {
	left := budget(maxSteps)
	return left.judge(n, value, 0)
}

type budget int

func (b *budget) spend(steps int) bool {
	*b -= budget(steps)
	return *b >= 0
}

// judge pays for applying n to value, depth schemas below the root.
func (b *budget) judge(n *node, value any, depth int) bool {
	if n == nil {
		return true
	}
	// Each fault carries a copy of its path.
	if !b.spend(1 + depth/8 + len(n.Required)/8 + scalarSteps(n, value)) {
		return false
	}
	depth++
	for _, child := range inPlace(n) {
		if !b.judge(child, value, depth) {
			return false
		}
	}
	switch value := value.(type) {
	case map[string]any:
		return b.judgeObject(n, value, depth)
	case []any:
		return b.judgeArray(n, value, depth)
	}
	return true
}

func (b *budget) judgeObject(n *node, object map[string]any, depth int) bool {
	additional, _ := n.AdditionalProperties.(*node)
	if !b.spend(len(object) / 4) {
		return false
	}
	for name, member := range object {
		own := n.Properties[name]
		if own == nil {
			own = additional
		}
		if !b.spend(len(name)/1024) || !b.judge(own, member, depth) || !b.judge(n.UnevaluatedProperties, member, depth) {
			return false
		}
		if n.PropertyNames != nil && !b.judge(n.PropertyNames, name, depth) {
			return false
		}
		for _, child := range n.PatternProperties {
			if !b.spend(len(name)/16) || !b.judge(child, member, depth) {
				return false
			}
		}
	}
	return true
}

func (b *budget) judgeArray(n *node, array []any, depth int) bool {
	if !b.spend(len(array)/16) || wantsUniqueItems(n) && !b.read(array) {
		return false
	}
	prefix, rest := itemSchemas(n)
	for i, item := range array {
		own := rest
		if i < len(prefix) {
			own = prefix[i]
		}
		if !b.judge(own, item, depth) || !b.judge(n.Contains, item, depth) || !b.judge(n.UnevaluatedItems, item, depth) {
			return false
		}
	}
	return true
}

// read pays for going over the whole of value once.
func (b *budget) read(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			if !b.spend(len(name)/1024) || !b.read(member) {
				return false
			}
		}
	case []any:
		for _, item := range value {
			if !b.read(item) {
				return false
			}
		}
	case string:
		return b.spend(1 + len(value)/1024)
	}
	return b.spend(1)
}

// scalarSteps is the extra cost of long texts, long numbers and long enums.
func scalarSteps(n *node, value any) int {
	choices := 0
	if n.Enum != nil {
		choices = len(n.Enum.Values)
	}
	switch value := value.(type) {
	case string:
		if n.Pattern != nil {
			return choices/64 + len(value)/16
		}
		return choices/64 + len(value)/1024
	case number:
		if len(value) > 20 || strings.Contains(string(value), "e") {
			return 16 * (1 + choices)
		}
	}
	return choices
}
