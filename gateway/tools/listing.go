package tools

import (
	"bytes"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.uber.org/zap"

	"github.com/mcpgate/mcpgate/gateway/tools/inputschema"
)

// listing is the upstream's tools at one moment.
type listing struct {
	byName map[string]*entry
}

// entry is what is known of one name. It passes from one listing to the next
// for as long as the definition stays the same.
type entry struct {
	// forms has more than one member if the upstream gave the name to several tools.
	forms []form
	// schema is compiled on the first call, and nil if it is unusable.
	schema func() *inputschema.Schema
	// mirrors maps an argument to its x-mcp-header.
	mirrors func() map[string]string

	// approved says that the lock holds this definition.
	approved bool
}

// find returns nil for an unknown tool, and on a nil listing.
func (l *listing) find(name string) *entry {
	if l == nil {
		return nil
	}
	return l.byName[name]
}

// callable is the lock's verdict on a call. A nil entry is not callable.
func (e *entry) callable() bool {
	return e != nil && e.approved
}

// newListing indexes tools, keeping the entries of previous that still hold.
func newListing(tools []definition, previous *listing, lock *Lock, log *zap.Logger) *listing {
	next := &listing{byName: map[string]*entry{}}
	for name, forms := range formsByName(tools) {
		kept := previous.find(name)
		if kept == nil || !slices.Equal(kept.forms, forms) {
			kept = newEntry(name, forms, lock, log)
		}
		next.byName[name] = kept
	}
	return next
}

func newEntry(name string, forms []form, lock *Lock, log *zap.Logger) *entry {
	e := &entry{forms: forms}
	e.mirrors = sync.OnceValue(func() map[string]string { return mirroredArguments(e.inputSchema()) })
	e.schema = sync.OnceValue(func() *inputschema.Schema {
		schema, err := inputschema.Compile(e.inputSchema())
		if err != nil {
			log.Warn("calls of this tool are not validated, since its inputSchema is unusable", zap.String("tool", name), zap.Error(err))
		}
		return schema
	})
	if lock != nil {
		e.approved = !slices.ContainsFunc(forms, func(f form) bool { return !lock.holds(name, f) })
		if !e.approved {
			log.Warn(`this tool is hidden, since it is not as in the lock file; "mcp lock --check" shows how`, zap.String("tool", name))
		}
	}
	return e
}

// inputSchema returns the schema that admits anything unless the name has one
// definition, and that has a schema.
func (e *entry) inputSchema() []byte {
	var tool struct {
		InputSchema jsontext.Value `json:"inputSchema"`
	}
	if len(e.forms) > 1 || json.Unmarshal([]byte(e.forms[0]), &tool) != nil || !bytes.HasPrefix(tool.InputSchema, []byte("{")) {
		return []byte("true")
	}
	return tool.InputSchema
}

func mirroredArguments(inputSchema []byte) map[string]string {
	var schema struct {
		Properties map[string]jsontext.Value `json:"properties"`
	}
	if json.Unmarshal(inputSchema, &schema) != nil {
		return nil
	}
	headers := map[string]string{}
	for argument, raw := range schema.Properties {
		var property struct {
			Header string `json:"x-mcp-header"`
		}
		if json.Unmarshal(raw, &property) == nil && property.Header != "" {
			headers[argument] = property.Header
		}
	}
	return headers
}
