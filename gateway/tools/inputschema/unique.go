package inputschema

import (
	"maps"
	"slices"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// uniqueItems stands in for the library's keyword, whose hash ignores signs and
// nesting, so that a caller could make it compare every pair of items.
type uniqueItems struct{}

func (uniqueItems) Validate(ctx *jsonschema.ValidatorContext, value any) {
	items, _ := value.([]any)
	seen := map[string]int{}
	var key []byte
	for i, item := range items {
		key = appendKey(key[:0], item)
		if first, ok := seen[string(key)]; ok {
			ctx.AddError(&kind.UniqueItems{Duplicates: [2]int{first, i}})
			return
		}
		seen[string(key)] = i
	}
}

func wantsUniqueItems(n *node) bool { return len(n.Extensions) > 0 }

// appendKey appends a text that two values share only if they are equal.
func appendKey(key []byte, value any) []byte {
	switch value := value.(type) {
	case map[string]any:
		key = append(key, '{')
		for _, name := range slices.Sorted(maps.Keys(value)) {
			key = appendKey(appendKey(key, name), value[name])
		}
	case []any:
		key = append(key, '[')
		for _, item := range value {
			key = appendKey(key, item)
		}
	case string:
		key = strconv.AppendInt(key, int64(len(value)), 10)
		key = append(append(key, '"'), value...)
	case number:
		key = append(key, parseDecimal(string(value)).String()...)
	case bool:
		key = strconv.AppendBool(key, value)
	default:
		key = append(key, "null"...)
	}
	return append(key, ';')
}
