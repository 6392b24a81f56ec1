// Package inputschema checks a tool's arguments against a JSON Schema, and
// words the faults for a model.
//
// Refusing a valid call is worse than forwarding a bad one, so whatever cannot
// be judged for certain, or at a bounded cost, refuses nothing.
package inputschema

// MaxFaults is the number of faults worth reporting at once.
const MaxFaults = 8

// Schema is a compiled schema, safe for concurrent use.
type Schema struct{}

// Compile reads a schema.
func Compile([]byte) (*Schema, error) { return &Schema{}, nil }

// Check returns the faults in arguments.
func (s *Schema) Check([]byte) []string { return nil }

// SkippedPatterns returns the patterns that are not checked.
func (s *Schema) SkippedPatterns() []string { return nil }
