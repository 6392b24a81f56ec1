package message

import (
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Outline is what the rules ask about a result. It is noted while the result is
// passed over, so that a large one is read only once.
type Outline struct {
	HasTools bool
	// Type and CacheScope are resultType and cacheScope as they were written, or nil.
	Type, CacheScope []byte

	// texts are the strings in content, and structured each structuredContent.
	texts, structured [][]byte
}

// result returns the next value as it was written, with its outline.
func (s *scanner) result() (result []byte, o Outline) {
	if !s.enter('{') {
		return s.value(), o
	}
	start := s.offset() - 1
	for s.more() {
		name := s.name()
		if string(name) == "content" && s.enter('[') {
			for s.more() {
				o.texts = s.appendTexts(o.texts)
			}
			continue
		}
		switch value := s.value(); string(name) {
		case "structuredContent":
			o.structured = append(o.structured, value)
		case "tools":
			o.HasTools = true
		case "resultType":
			o.Type = value
		case "cacheScope":
			o.CacheScope = value
		}
	}
	return s.data[start:s.offset():s.offset()], o
}

// appendTexts finds the text of one content block, or of the resource that it embeds.
func (s *scanner) appendTexts(texts [][]byte) [][]byte {
	if !s.enter('{') {
		s.value()
		return texts
	}
	for s.more() {
		name := s.name()
		if string(name) == "resource" {
			texts = s.appendTexts(texts)
		} else if value := s.value(); string(name) == "text" && kindOf(value) == '"' {
			texts = append(texts, value)
		}
	}
	return texts
}

// Exceeds reports whether a model would read more than most characters of a
// tool result, and if so how many: the text in content, or structuredContent as
// compact JSON where that is longer. What has too few bytes to matter is not counted.
func (o *Outline) Exceeds(most int) (characters int, over bool) {
	size := 0
	for _, text := range o.texts {
		size += len(text) - len(`""`)
	}
	if size > most {
		for _, text := range o.texts {
			characters += utf8.RuneCount(unquote(text))
		}
	}
	for _, value := range o.structured {
		if len(value) > max(most, characters) {
			compact, _ := jsontext.AppendFormat(nil, value, lenient...)
			characters = max(characters, utf8.RuneCount(compact))
		}
	}
	return characters, characters > most
}
