package tools

import (
	"errors"
	"time"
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

// reconcile brings the verdict on calls into line with what a caller's own
// list showed, which may be newer than the catalogue.
func (p *Policy) reconcile(matching, differing []string) {
	held := p.catalogue.held.Load()
	if held == nil {
		return
	}
	outdated := false
	for _, name := range matching {
		if listed := held.find(name); listed != nil && listed.approved {
			listed.disputed.Store(nil)
		} else {
			outdated = true
		}
	}
	for _, name := range differing {
		if listed := held.find(name); listed != nil && listed.approved {
			outdated = listed.disputed.Swap(new(time.Now())) == nil || outdated
		}
	}
	if outdated {
		p.catalogue.changed()
	}
}
