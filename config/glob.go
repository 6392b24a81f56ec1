package config

import (
	"fmt"
	"path"
	"strings"
)

// Globs are patterns for method or tool names: * is any run of characters,
// slashes included, ? is any one, and [a-z] is one of a class.
type Globs []string

// Match reports whether any of the patterns matches the whole of name.
func (g Globs) Match(name string) bool {
	for _, pattern := range g {
		if pattern == name {
			return true
		}
		if !strings.ContainsAny(pattern, `*?[\`) {
			continue
		}
		if ok, _ := path.Match(withoutSlashes(pattern), withoutSlashes(name)); ok {
			return true
		}
	}
	return false
}

func validGlob(pattern string) error {
	if _, err := path.Match(withoutSlashes(pattern), ""); err != nil || pattern == "" {
		return fmt.Errorf("%q is not a pattern; use * and ?, and close each [", pattern)
	}
	return nil
}

// withoutSlashes swaps the one character that path.Match treats as a
// separator for a noncharacter, which no name has a use for.
func withoutSlashes(s string) string { return strings.ReplaceAll(s, "/", "\uFFFF") }
