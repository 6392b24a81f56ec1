package tools

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/renameio/v2/maybe"

	"github.com/mcpgate/mcpgate/config"
)

// lockVersion is the format of the lock files that are read and written.
const lockVersion = 1

// lockFile keeps whole definitions and not digests, so that its diff shows a
// reviewer what the model will be told.
type lockFile struct {
	Version int `json:"version"`
	// Tools has several definitions for a tool that is worded differently for
	// legacy and modern clients.
	Tools map[string][]jsontext.Value `json:"tools"`
}

// Lock is a set of approved tool definitions.
type Lock struct {
	pins map[string]*pin
}

type pin struct {
	forms []form
	// spelling is the last raw text found to be one of forms. A server spells
	// a tool the same way each time, so most lists need no canonical form.
	spelling atomic.Pointer[[]byte]
}

func newLock(tools []definition) (*Lock, error) {
	lock := &Lock{pins: map[string]*pin{}}
	for name, forms := range formsByName(tools) {
		if slices.Contains(forms, ambiguous) {
			return nil, fmt.Errorf("the definition of %q repeats a key, so clients could read it in two ways", name)
		}
		lock.pins[name] = &pin{forms: forms}
	}
	return lock, nil
}

// FetchLock returns the lock that approves what the upstream lists now, to
// clients of either era.
func FetchLock(ctx context.Context, transport http.RoundTripper) (*Lock, error) {
	newest, err := fetch(ctx, transport, "")
	if err != nil {
		return nil, err
	}
	if newest.revision <= lastLegacyRevision {
		return newLock(newest.tools)
	}
	// A modern server is free to refuse legacy clients.
	legacy, _ := fetch(ctx, transport, lastLegacyRevision)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return newLock(append(newest.tools, legacy.tools...))
}

// ReadLock reads a lock file. Its errors say how to get a good one.
func ReadLock(path string) (*Lock, error) {
	fix := fmt.Sprintf(`write it with "mcpgate mcp lock --to <upstream> %s"`, path)
	text, err := config.ReadJSON(path)
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, fix)
	}

	// Another version's tools need not have this version's shape.
	var header struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(text, &header); err != nil {
		return nil, fmt.Errorf("%s is not a lock file (%w); %s", path, err, fix)
	}
	if header.Version > lockVersion {
		return nil, fmt.Errorf("%s has format version %d, and this mcpgate reads version %d; upgrade, or %s", path, header.Version, lockVersion, fix)
	}
	var file lockFile
	if json.Unmarshal(text, &file) != nil || file.Version != lockVersion || file.Tools == nil {
		return nil, fmt.Errorf("%s is not a lock file; %s", path, fix)
	}

	var tools []definition
	for name, definitions := range file.Tools {
		for _, raw := range definitions {
			tools = append(tools, definition{name: name, raw: raw})
		}
	}
	return newLock(tools)
}

// Write replaces the file at path in one step. Equal locks give equal bytes.
func (l *Lock) Write(path string) error {
	file := lockFile{Version: lockVersion, Tools: map[string][]jsontext.Value{}}
	for name, pin := range l.pins {
		file.Tools[name] = pin.values()
	}
	text, err := json.Marshal(file, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	return maybe.WriteFile(path, []byte(Visible(string(text))+"\n"), 0o644)
}

// Len returns the number of tools.
func (l *Lock) Len() int { return len(l.pins) }

func (l *Lock) holds(name string, f form) bool {
	pin := l.pins[name]
	return pin != nil && slices.Contains(pin.forms, f)
}

func (l *Lock) approves(tool definition) bool {
	pin := l.pins[tool.name]
	if pin == nil {
		return false
	}
	if known := pin.spelling.Load(); known != nil && bytes.Equal(*known, tool.raw) {
		return true
	}
	if !slices.Contains(pin.forms, canonical(tool.raw)) {
		return false
	}
	pin.spelling.Store(new(bytes.Clone(tool.raw)))
	return true
}

func (p *pin) values() []jsontext.Value {
	values := make([]jsontext.Value, len(p.forms))
	for i, f := range p.forms {
		values[i] = jsontext.Value(f)
	}
	return values
}
