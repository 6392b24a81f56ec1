package caddymodule

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
)

// line is one setting of a Caddyfile, with its block.
type line struct {
	caddyfile.Token
	args  []caddyfile.Token
	block []line
	// segment is all of its tokens, for a setting that Caddy parses.
	segment caddyfile.Segment
}

func readLine(segment caddyfile.Segment) line {
	d := caddyfile.NewDispenser(segment)
	d.Next()
	l := line{Token: d.Token(), segment: segment}
	for d.NextArg() {
		l.args = append(l.args, d.Token())
	}
	for nesting := d.Nesting(); d.NextBlock(nesting); {
		l.block = append(l.block, readLine(d.NextSegment()))
	}
	return l
}

func (l line) place() string { return fmt.Sprintf("%s:%d", l.File, l.Line) }

// word is the argument at an index, or "" past the last.
func (l line) word(i int) string {
	if i >= len(l.args) {
		return ""
	}
	return l.args[i].Text
}

// words are the arguments from an index on.
func (l line) words(from int) (words []string) {
	for i := from; i < len(l.args); i++ {
		words = append(words, l.args[i].Text)
	}
	return words
}

// setting is one word that a block takes.
type setting struct {
	// usage starts with the word, and is shown when the arguments do not fit.
	usage string
	// least and most bound the number of arguments.
	least, most int
	// read stores the arguments.
	read func(line) error
	// block lists what the setting's own block takes. It runs after read.
	block func() []setting
	// named says that the first argument tells repeats of the setting apart,
	// and once that the setting may not be repeated at all.
	named, once bool
	// foreign says that read parses the block itself.
	foreign bool
}

// many is the most arguments of a setting that takes a list.
const many = 1 << 20

// errUsage is answered with the setting's usage.
var errUsage = errors.New("the arguments do not fit")

func (s setting) name() string {
	name, _, _ := strings.Cut(s.usage, " ")
	return name
}

// readBlock reads lines as settings, and notes in places where each stands.
func readBlock(lines []line, settings []setting, path []string, places map[string]string) error {
	for _, l := range lines {
		at := slices.IndexFunc(settings, func(s setting) bool { return s.name() == l.Text })
		if at < 0 {
			return fmt.Errorf("%s, at %s", explainUnknown(l.Text, settings, path), l.place())
		}
		s, own := settings[at], append(slices.Clone(path), l.Text)
		if s.named {
			own = append(own, l.word(0))
		}
		earlier := places[settingPath(own...)]
		if err := s.apply(l, earlier); err != nil {
			return fmt.Errorf("%s: %w, at %s", strings.TrimSpace(strings.Join(own, " ")), err, l.place())
		}
		if earlier == "" || s.most != many {
			places[settingPath(own...)] = l.place()
		} else { // a list's later lines are found by their values
			for _, word := range l.words(0) {
				places[settingPath(own...)+" "+word] = l.place()
			}
		}
		if s.block != nil {
			if err := readBlock(l.block, s.block(), own, places); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s setting) apply(l line, earlier string) error {
	for _, arg := range l.args {
		// Taken as part of a name or pattern, these would silently match nothing.
		switch {
		case s.foreign:
		case !arg.Quoted() && strings.Trim(arg.Text, "'‘’“”") != arg.Text:
			return errors.New(`a value is in quotes that a Caddyfile does not know; use straight double quotes ("), or none`)
		case s.most == many && !arg.Quoted() && strings.ContainsAny(arg.Text, ",;"):
			return fmt.Errorf("%q holds a comma or semicolon; separate values with spaces, and put each setting on a line of its own", arg.Text)
		case s.most == many && arg.Quoted() && strings.Contains(arg.Text, " ") && !strings.Contains(arg.Text, "{"):
			return fmt.Errorf("%q is one value with a space in it; write each value by itself", arg.Text)
		}
	}
	err := errUsage
	switch {
	case s.once && earlier != "":
		return fmt.Errorf("it is already set at %s; keep one", earlier)
	case len(l.block) > 0 && s.block == nil && !s.foreign:
		err = fmt.Errorf("it takes no block; write: %s", s.usage)
	case len(l.args) >= s.least && len(l.args) <= s.most:
		err = s.read(l)
	}
	if errors.Is(err, errUsage) {
		return fmt.Errorf("%w; write: %s", err, s.usage)
	}
	return err
}

func explainUnknown(word string, settings []setting, path []string) string {
	names := make([]string, len(settings))
	for i, s := range settings {
		if names[i] = s.name(); strings.EqualFold(strings.ReplaceAll(word, "-", "_"), names[i]) {
			return fmt.Sprintf("%q is not a setting; write %s", word, names[i])
		}
	}
	return fmt.Sprintf("%q is not a setting of %s; write one of %s", word, settingPath(path...), strings.Join(names, ", "))
}

// text is a setting of one word.
func text(usage string, into *string) setting {
	return setting{usage: usage, least: 1, most: 1, read: func(l line) error {
		*into = l.word(0)
		return nil
	}}
}

// choice is a setting of one word from a fixed set, in any letter case.
func choice[T ~string](usage string, into *T) setting {
	return value(usage, into, func(word string) (T, error) { return T(strings.ToLower(word)), nil })
}

// value is a setting of one word that parse reads.
func value[T any](usage string, into *T, parse func(string) (T, error)) setting {
	return setting{usage: usage, least: 1, most: 1, read: func(l line) (err error) {
		*into, err = parse(l.word(0))
		return err
	}}
}

// list is a setting of one or more words. Repeats add to it.
func list[List ~[]string](usage string, into *List, normalize func(string) string) setting {
	return setting{usage: usage, least: 1, most: many, read: func(l line) error {
		for _, word := range l.words(0) {
			*into = append(*into, normalize(word))
		}
		return nil
	}}
}

func asWritten(word string) string { return word }

// flag is a setting of no arguments.
func flag(usage string, into *bool) setting {
	return setting{usage: usage, read: func(line) error {
		*into = true
		return nil
	}}
}

func (s setting) with(block ...setting) setting {
	s.block = func() []setting { return block }
	return s
}
