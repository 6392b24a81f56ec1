package tools

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aryann/difflib"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// diffContext is the number of unchanged lines shown around a change.
	diffContext = 3
	// maxDiffTable bounds the product of two definitions' lines, which is the
	// memory that comparing them takes.
	maxDiffTable = 16 << 20
)

// Diff describes how next differs from l, tool by tool, in text that is safe
// to print. It is empty if they are equal.
func (l *Lock) Diff(next *Lock) string {
	either := maps.Clone(l.pins)
	maps.Copy(either, next.pins)

	var out strings.Builder
	for _, name := range slices.Sorted(maps.Keys(either)) {
		before, after := l.pins[name], next.pins[name]
		switch {
		case before == nil:
			fmt.Fprintf(&out, "new tool %q\n", name)
		case after == nil:
			fmt.Fprintf(&out, "removed tool %q\n\n", name)
			continue
		case slices.Equal(before.forms, after.forms):
			continue
		default:
			fmt.Fprintf(&out, "changed tool %q\n", name)
		}
		writeChanges(&out, diffLines(before.lines(), after.lines()))
	}
	return Visible(out.String())
}

// lines returns nothing for a nil pin.
func (p *pin) lines() []string {
	if p == nil {
		return nil
	}
	var lines []string
	for _, value := range p.values() {
		_ = value.Indent(jsontext.WithIndent("  ")) // a form is valid JSON
		lines = append(lines, strings.Split(string(value), "\n")...)
	}
	return lines
}

func diffLines(before, after []string) []difflib.DiffRecord {
	if len(before)*len(after) > maxDiffTable {
		return append(difflib.Diff(before, nil), difflib.Diff(nil, after)...)
	}
	return difflib.Diff(before, after)
}

func writeChanges(out *strings.Builder, lines []difflib.DiffRecord) {
	skipping := false
	for i, line := range lines {
		around := lines[max(0, i-diffContext):min(len(lines), i+diffContext+1)]
		shown := slices.ContainsFunc(around, func(r difflib.DiffRecord) bool { return r.Delta != difflib.Common })
		if shown {
			fmt.Fprintln(out, line)
		} else if !skipping {
			fmt.Fprintln(out, "  ...")
		}
		skipping = !shown
	}
	fmt.Fprintln(out)
}
