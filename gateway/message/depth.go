package message

import "bytes"

// tooDeep walks only a body with enough brackets to be in doubt.
func tooDeep(data []byte) bool {
	if len(data) <= MaxDepth || bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) <= MaxDepth {
		return false
	}
	depth, inString := 0, false
	for i := 0; i < len(data) && depth <= MaxDepth; i++ {
		switch c := data[i]; {
		case !isStructural[c]:
		case c == '"':
			inString = !inString
		case c == '\\':
			i++
		case inString:
		case c == '{' || c == '[':
			depth++
		default:
			depth--
		}
	}
	return depth > MaxDepth
}

var isStructural = [256]bool{'"': true, '\\': true, '{': true, '[': true, '}': true, ']': true}
