package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// checkHeaderNames looks for request headers that Caddy drops before any
// handler sees them: the operator's own, and those that mirror a tool's arguments.
func (e *exam) checkHeaderNames(ctx context.Context) error {
	for _, name := range slices.Sorted(maps.Keys(e.Header)) {
		e.checkHeaderName(name, "You send")
	}
	if e.revision() == "" {
		return nil
	}
	session, err := e.connect(ctx, e.revision(), nil)
	if err != nil {
		return err
	}
	defer session.Close()
	if offered := session.InitializeResult().Capabilities; offered != nil && offered.Tools != nil {
		for tool, err := range session.Tools(ctx, nil) {
			if err != nil {
				return err
			}
			// A schema that is no object, such as true, mirrors nothing.
			var input schema
			encoded, _ := json.Marshal(tool.InputSchema)
			_ = json.Unmarshal(encoded, &input)
			for _, name := range input.mirrored() {
				e.checkHeaderName(name, "The tool "+excerpt(tool.Name)+" needs")
			}
		}
	}
	if len(e.findings) == 0 {
		e.ok("No tool needs a header that Caddy would drop.")
	}
	return nil
}

func (e *exam) checkHeaderName(name, who string) {
	var options []string
	if strings.Contains(name, "_") {
		options = append(options, "expected_underscore_headers")
	}
	if strings.Contains(name, ".") {
		options = append(options, "expected_dot_headers")
	}
	kept := slices.ContainsFunc(e.KeptHeaders, func(kept string) bool { return strings.EqualFold(kept, name) })
	if len(options) > 0 && !kept {
		e.fault(fmt.Sprintf("%s the header %s, and Caddy drops names with _ or . in them.", who, excerpt(name)),
			fmt.Sprintf("rename it with dashes, or list it in %s under Caddy's servers option and pass --kept-header here.", strings.Join(options, " and ")))
	}
}

// schema is the part of a JSON Schema that mirrors arguments into headers.
type schema struct {
	Header     string            `json:"x-mcp-header"`
	Properties map[string]schema `json:"properties"`
}

func (s schema) mirrored() []string {
	var names []string
	if s.Header != "" {
		names = append(names, "Mcp-Param-"+s.Header)
	}
	for _, property := range slices.Sorted(maps.Keys(s.Properties)) {
		names = append(names, s.Properties[property].mirrored()...)
	}
	return names
}
