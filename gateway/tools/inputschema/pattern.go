package inputschema

import (
	"regexp"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// pattern is an ECMAScript regular expression, run by Go's engine, whose time
// is linear in the input.
type pattern struct {
	source   string
	compiled *regexp.Regexp // nil if Go cannot say the same thing
}

// compilePattern never fails, so that one pattern cannot void a whole schema.
func compilePattern(source string) (jsonschema.Regexp, error) {
	p := &pattern{source: source}
	if translated, ok := translate(source); ok {
		p.compiled, _ = regexp.Compile(translated)
	}
	return p, nil
}

func (p *pattern) String() string { return p.source }

func (p *pattern) MatchString(text string) bool {
	return p.compiled == nil || p.compiled.MatchString(text)
}

func unreadable(r jsonschema.Regexp) bool {
	p, ok := r.(*pattern)
	return ok && p.compiled == nil
}

func skippedPatterns(n *node) (sources []string) {
	if unreadable(n.Pattern) {
		sources = append(sources, n.Pattern.String())
	}
	for p := range n.PatternProperties {
		if unreadable(p) {
			sources = append(sources, p.String())
		}
	}
	return sources
}

// spaceClasses are ECMAScript's \s and \S, as the inside of a class. Go's know
// only ASCII.
var spaceClasses = map[string]string{
	`\s`: `\t-\r\p{Z}\x{feff}`,
	`\S`: `\x00-\x08\x0e-\x1f!-\x9f\xa1-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e}` +
		`\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{fefe}\x{ff00}-\x{10ffff}`,
}

var (
	// patternToken splits a pattern into escapes, openers and single characters.
	patternToken = regexp.MustCompile(`(?s)\\u[[:xdigit:]]{4}|\\u\{[[:xdigit:]]+\}|\\x[[:xdigit:]]{2}|\\[pP]\{\w+\}|\\.|\(\?[^\\\]]?|.`)
	// sameEscape matches the escapes that mean the same in both dialects.
	sameEscape = regexp.MustCompile(`^\\([dDwWbBfnrtv[:punct:] ]|x..|[pP]\{.*)$`)
	// doubtful matches what engines disagree on: a surrogate, a class that
	// opens with ], a POSIX class, a set operation, a range from \s, and a
	// repeat with no lower bound.
	doubtful = regexp.MustCompile(`\\u[dD][89a-fA-F]|(^|[^\\])(\\\\)*\[\^?\]|\[:\^?\w+:\]|(&&|--)\[|\\[sS]-[^\]]|\{,\d`)
)

// translate rewrites an ECMAScript pattern, read with the u flag, for Go. It
// reports false for what Go might accept with another meaning; lookaround and
// the like are left for Go to reject.
func translate(source string) (string, bool) {
	if doubtful.MatchString(source) {
		return "", false
	}
	var out strings.Builder
	inClass := false
	for _, token := range patternToken.FindAllString(source, -1) {
		switch class, isSpace := spaceClasses[token]; {
		case isSpace && inClass:
			token = class
		case isSpace:
			token = "[" + class + "]"
		case strings.HasPrefix(token, `\u`) && len(token) > 2:
			token = `\x{` + strings.Trim(token[2:], "{}") + `}`
		case token[0] == '\\':
			if !sameEscape.MatchString(token) {
				return "", false
			}
		case inClass:
			inClass = token != "]"
		case token == "[":
			inClass = true
		case token == ".":
			token = `[^\n\r\x{2028}\x{2029}]`
		case strings.HasPrefix(token, "(?") && token != "(?:" && token != "(?<":
			return "", false
		}
		out.WriteString(token)
	}
	return out.String(), true
}
