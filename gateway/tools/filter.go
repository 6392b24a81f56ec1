package tools

import (
	"bytes"
	"errors"
	"slices"
)

// FilterList removes the hidden tools from the raw result of a tools/list
// reply, and changes no other byte. With none to hide it returns result
// itself; what it returns must not be changed. It fails on a list in which a
// client might find a tool that we did not, such as one with a repeated key or
// an entry without a name.
//
// A lock is held against the definitions in this very result.
func (p *Policy) FilterList(result []byte, plan string) ([]byte, error) {
	f := p.lastFiltered.Load()
	if f == nil || f.plan != plan || !bytes.Equal(f.listed, result) {
		var err error
		if f, err = p.filter(bytes.Clone(result), plan); err != nil {
			return nil, err
		}
		if len(result) <= maxRemembered {
			p.lastFiltered.Store(f)
		}
	}
	if p.lock != nil {
		p.reconcile(f.matching, f.differing)
	}
	if len(f.shown) == len(result) {
		return result, nil
	}
	return f.shown, nil
}

const maxRemembered = 4 << 20

// filtered is what came of one list. The last is kept, because a server sends
// the same bytes time after time, and comparing them is far quicker than reading them.
type filtered struct {
	listed, shown []byte
	plan          string
	// matching and differing name the tools that were held against the lock.
	matching, differing []string
}

func (p *Policy) filter(result []byte, plan string) (*filtered, error) {
	listed, err := readPage(result)
	if err != nil {
		return nil, err
	}
	var hidden []int
	var matching, differing []string
	for i, tool := range listed.tools {
		switch {
		case tool.name == "":
			return nil, errors.New("an entry in the list of tools does not have exactly one name")
		case !p.offers(tool.name, plan):
			hidden = append(hidden, i)
		case p.lock == nil:
		case p.lock.approves(tool):
			matching = append(matching, tool.name)
		default:
			hidden, differing = append(hidden, i), append(differing, tool.name)
		}
	}
	return &filtered{listed: result, shown: listed.without(hidden), plan: plan, matching: matching, differing: differing}, nil
}

// reconcile has the catalogue fetched again if a caller's own list disagrees
// with it. The list itself never decides on calls: one caller could then hide
// a tool from all, by asking in another language.
func (p *Policy) reconcile(matching, differing []string) {
	held := p.catalogue.held.Load()
	callable := func(name string) bool { return held.find(name).callable() }
	if held != nil && (slices.ContainsFunc(differing, callable) || slices.ContainsFunc(matching, func(name string) bool { return !callable(name) })) {
		p.catalogue.changed()
	}
}
