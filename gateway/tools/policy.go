// Package tools decides which of the upstream's tools a caller sees, and what
// input they take. Where a rule needs the upstream's own definitions, it keeps
// a catalogue of them.
package tools

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway/tools/inputschema"
)

var (
	// ErrHidden is the verdict on a tool that this caller may not know of.
	ErrHidden = errors.New("the tool is hidden")
	// ErrNoCatalogue means that a lock cannot be checked yet.
	ErrNoCatalogue = errors.New("the upstream's tools have not been listed yet")
)

// Policy applies one tools block. It is safe for concurrent use.
type Policy struct {
	cfg       config.Tools
	schemas   map[string][]*inputschema.Schema // the operator's, by tool
	lock      *Lock                            // nil without one
	catalogue *catalogue

	lastFiltered atomic.Pointer[filtered]
}

// New reads the schema and lock files, and contacts nothing. The transport
// must reach the upstream's endpoint whatever a request's URL. onChange is
// called, from another goroutine, when the upstream's lists have changed.
func New(cfg config.Tools, transport http.RoundTripper, onChange func(), log *zap.Logger) (*Policy, error) {
	schemas, err := readSchemas(cfg.Schemas, log)
	if err != nil {
		return nil, err
	}
	var lock *Lock
	if cfg.Lock != "" {
		if lock, err = ReadLock(cfg.Lock); err != nil {
			return nil, config.Wrap("tools lock", err)
		}
	}
	return &Policy{cfg: cfg, schemas: schemas, lock: lock, catalogue: newCatalogue(transport, lock, onChange, log)}, nil
}

// CheckCall returns nil, [ErrHidden], [ErrNoCatalogue] or an [*InputError].
// arguments is well-formed JSON, or nil when absent; plan is empty for a
// caller without one.
func (p *Policy) CheckCall(ctx context.Context, tool string, arguments []byte, plan string) error {
	if !p.offers(tool, plan) {
		return ErrHidden
	}
	var listed *entry
	if p.cfg.Validate || p.lock != nil {
		held := p.catalogue.get(ctx)
		listed = held.find(tool)
		switch {
		case p.lock != nil && held == nil:
			return ErrNoCatalogue
		case p.lock != nil && !listed.callable():
			return ErrHidden
		}
	}

	var faults []string
	for _, schema := range p.schemas[tool] {
		faults = append(faults, schema.Check(arguments)...)
	}
	if p.cfg.Validate && listed != nil {
		faults = append(faults, listed.schema().Check(arguments)...)
	}
	if faults != nil {
		return &InputError{Faults: faults}
	}
	return nil
}

// offers applies the rules that go by a tool's name alone.
func (p *Policy) offers(tool, plan string) bool {
	if len(p.cfg.Allow) > 0 && !p.cfg.Allow.Match(tool) || p.cfg.Deny.Match(tool) {
		return false
	}
	reserved := false
	for _, rule := range p.cfg.Plans {
		if rule.Tools.Match(tool) {
			if rule.Plan == plan {
				return true
			}
			reserved = true
		}
	}
	return !reserved
}

// Hides reports whether tools/list replies need [Policy.FilterList].
func (p *Policy) Hides() bool {
	return len(p.cfg.Allow) > 0 || len(p.cfg.Deny) > 0 || p.VariesByPlan() || p.lock != nil
}

// VariesByPlan reports whether two callers may see different tools.
func (p *Policy) VariesByPlan() bool { return len(p.cfg.Plans) > 0 }

// Ready returns [ErrNoCatalogue] while there is a lock and no catalogue.
func (p *Policy) Ready(ctx context.Context) error {
	if p.lock != nil && p.catalogue.get(ctx) == nil {
		return ErrNoCatalogue
	}
	return nil
}

// MirrorHeader returns the X of the Mcp-Param-X header that mirrors a
// top-level argument, or "" if none does. Without a catalogue it is not known.
func (p *Policy) MirrorHeader(ctx context.Context, tool, argument string) (name string, known bool) {
	held := p.catalogue.get(ctx)
	if listed := held.find(tool); listed != nil {
		name = listed.mirrors()[argument]
	}
	return name, held != nil
}

// Changed says that the upstream announced a change of its tools. It does not
// block, and may be called at any rate.
func (p *Policy) Changed() { p.catalogue.changed() }

// Close stops the background work and ends its upstream sessions. The other
// methods go on working from what is held, since requests outlive a reload.
func (p *Policy) Close() { p.catalogue.close() }
