package inputschema

// outline returns what root asks of the arguments object and of each argument
// itself, without looking inside any. It judges input that is too costly for
// root, so that padding a call does not lift the plain bounds on it.
func outline(root *node) *node {
	root = resolved(root)
	top := ownKeywords(root)
	top.Properties = map[string]*node{}
	for name, property := range root.Properties {
		top.Properties[name] = ownKeywords(resolved(property))
		for _, choice := range resolved(property).AnyOf {
			top.Properties[name].AnyOf = append(top.Properties[name].AnyOf, ownKeywords(resolved(choice)))
		}
	}
	if closed(root) {
		top.AdditionalProperties = false
	}
	return top
}

func ownKeywords(n *node) *node {
	return &node{
		DraftVersion: n.DraftVersion, Location: n.Location,
		Bool: n.Bool, Types: n.Types, Enum: n.Enum, Const: n.Const,
		Required: n.Required, MinProperties: n.MinProperties, MaxProperties: n.MaxProperties,
		MinItems: n.MinItems, MaxItems: n.MaxItems,
		MinLength: n.MinLength, MaxLength: n.MaxLength, Pattern: n.Pattern,
		Minimum: n.Minimum, ExclusiveMinimum: n.ExclusiveMinimum,
		Maximum: n.Maximum, ExclusiveMaximum: n.ExclusiveMaximum, MultipleOf: n.MultipleOf,
	}
}

// closed reports whether n admits no members but those in its properties.
func closed(n *node) bool {
	return n.AdditionalProperties == false && len(n.PatternProperties) == 0
}
