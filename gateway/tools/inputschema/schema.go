// Package inputschema checks a tool's arguments against a JSON Schema, and
// words the faults for a model.
//
// Refusing a valid call is worse than forwarding a bad one, so whatever cannot
// be judged for certain, or at a bounded cost, refuses nothing.
//
// Values are held as any, since that is how the jsonschema library takes them.
package inputschema

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// maxSchemaBytes bounds compiling, whose time is quadratic in the subschemas.
const maxSchemaBytes = 512 << 10

// Schema is a compiled schema, safe for concurrent use.
type Schema struct {
	root     *node
	shortcut *shortcut
	// outline is the part of root that is cheap on any input.
	outline *node
	// nodes leads from the location in a library error back to its schema.
	nodes   map[string]*node
	skipped []string
}

// node is a schema or one of its subschemas.
type node = jsonschema.Schema

// Compile reads a schema. One that names no dialect is taken as 2020-12, or
// failing that as the newest earlier draft in which it is valid. No reference
// is followed out of the text.
func Compile(text []byte) (*Schema, error) {
	if len(text) > maxSchemaBytes {
		return nil, fmt.Errorf("it is over %d KiB", maxSchemaBytes>>10)
	}
	document, _, err := decode(text)
	if err != nil {
		return nil, err
	}
	dropEndlessCounts(document)

	var first error
	for _, draft := range []*jsonschema.Draft{jsonschema.Draft2020, jsonschema.Draft7, jsonschema.Draft4} {
		root, err := compile(document, draft)
		if err == nil {
			return newSchema(root), nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

func compile(document any, draft *jsonschema.Draft) (*node, error) {
	const location = "mcpgate:///inputSchema"
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(draft)
	compiler.UseLoader(noLoader{})
	compiler.UseRegexpEngine(compilePattern)
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	return compiler.Compile(location)
}

func newSchema(root *node) *Schema {
	s := &Schema{root: root, nodes: map[string]*node{}}
	all := reachable(root)
	for _, n := range all {
		s.skipped = append(s.skipped, skippedPatterns(n)...)
	}
	slices.Sort(s.skipped)
	s.skipped = slices.Compact(s.skipped)

	relax(all)
	for _, n := range reachable(root) {
		s.nodes[n.Location] = n
		if n.UniqueItems {
			n.UniqueItems, n.Extensions = false, append(n.Extensions, uniqueItems{})
		}
	}
	s.shortcut, s.outline = shortcuts{}.of(root), outline(root)
	return s
}

// Check returns a sentence for each fault in arguments, in a fixed order, and
// stops at one more than [MaxFaults]. Absent or null arguments are an empty
// object. A nil Schema finds no fault.
func (s *Schema) Check(arguments []byte) []string {
	if s == nil {
		return nil
	}
	if len(arguments) == 0 || string(arguments) == "null" {
		arguments = []byte("{}")
	}
	if s.plainlyValid(arguments) {
		return nil
	}
	return s.faults(arguments)
}

func (s *Schema) plainlyValid(arguments []byte) bool {
	r := newReader(arguments)
	defer r.free()
	return s.shortcut.admits(r)
}

func (s *Schema) faults(arguments []byte) []string {
	value, rounded, err := decode(arguments)
	if err != nil {
		return nil
	}
	judge := s.root
	if !affordable(judge, value) {
		judge = s.outline
	}
	if failure, ok := errors.AsType[*jsonschema.ValidationError](judge.Validate(value)); ok {
		e := explainer{nodes: s.nodes, arguments: value, rounded: rounded}
		return e.explain(failure.Causes, MaxFaults+1)
	}
	return nil
}

// SkippedPatterns returns the patterns that Go cannot read as ECMAScript does,
// and that therefore refuse nothing.
func (s *Schema) SkippedPatterns() []string { return s.skipped }

type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("nothing is fetched; put the definition under $defs")
}

// dropEndlessCounts removes a bound such as "maxLength": 18446744073709551615,
// which the library would overflow into one that nothing meets.
func dropEndlessCounts(document any) {
	switch document := document.(type) {
	case []any:
		for _, item := range document {
			dropEndlessCounts(item)
		}
	case map[string]any:
		for _, keyword := range []string{"maxLength", "maxItems", "maxProperties", "maxContains"} {
			if n, ok := document[keyword].(number); ok {
				if count, _ := n.Float64(); count > math.MaxInt32 {
					delete(document, keyword)
				}
			}
		}
		for _, member := range document {
			dropEndlessCounts(member)
		}
	}
}
