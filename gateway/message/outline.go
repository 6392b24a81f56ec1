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

	// Of the strings in content, the short are counted at once, since a list of
	// them could outgrow the result. The long are kept, and counted only if need be.
	shortCharacters, longBytes int
	long                       [][]byte
	structured                 []byte
}

const shortText = 256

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
				o.addBlock(s)
			}
			continue
		}
		switch value := s.value(); string(name) {
		case "structuredContent":
			if len(value) > len(o.structured) {
				o.structured = value
			}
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

// addBlock notes the text of one content block, or of the resource that it embeds.
func (o *Outline) addBlock(s *scanner) {
	if !s.enter('{') {
		s.value()
		return
	}
	for s.more() {
		switch string(s.name()) {
		case "resource":
			o.addBlock(s)
		case "text":
			if text := s.value(); len(text) <= shortText {
				o.shortCharacters += characters(text)
			} else {
				o.long, o.longBytes = append(o.long, text), o.longBytes+len(text)
			}
		default:
			s.value()
		}
	}
}

func characters(quoted []byte) int { return utf8.RuneCount(unquote(quoted)) }

// Exceeds reports whether a model would read more than most characters of a
// tool result, and if so how many: the text in content, or structuredContent as
// compact JSON where that is longer. What has too few bytes to matter is not counted.
func (o *Outline) Exceeds(most int) (n int, over bool) {
	if n = o.shortCharacters; n+o.longBytes > most {
		for _, text := range o.long {
			n += characters(text)
		}
	}
	if len(o.structured) > max(most, n) {
		compact, _ := jsontext.AppendFormat(nil, o.structured, lenient...)
		n = max(n, utf8.RuneCount(compact))
	}
	return n, n > most
}
