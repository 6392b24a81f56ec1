package tools

import (
	"errors"
	"slices"
)

// FilterList removes the hidden tools from the raw result of a tools/list
// reply, and changes no other byte. With none to hide it returns result
// itself. It fails on a list in which a client might find a tool that we did
// not, such as one with a repeated key or an entry without a name.
//
// A lock is held against the definitions in this very result.
func (p *Policy) FilterList(result []byte, plan string) ([]byte, error) {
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
	if p.lock != nil {
		p.reconcile(matching, differing)
	}
	return listed.without(hidden), nil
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
