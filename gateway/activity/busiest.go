package activity

import (
	"cmp"
	"slices"
)

// busiestSize is how many names are followed at once.
const busiestSize = 256

// busiest finds the commonest of any number of names in fixed memory, by the
// method of Misra and Gries. Counts are exact up to busiestSize names. Beyond
// that each may be low, by at most the total over busiestSize.
type busiest[Name comparable] struct {
	counts map[Name]uint64
}

func (b *busiest[Name]) add(name Name) {
	if b.counts == nil {
		b.counts = map[Name]uint64{}
	}
	if b.counts[name]++; len(b.counts) <= busiestSize {
		return
	}
	for n, count := range b.counts {
		if count == 1 {
			delete(b.counts, n)
		} else {
			b.counts[n] = count - 1
		}
	}
}

// Tally is a count of something with a name.
type Tally struct {
	Name  string `json:"name"`
	Count uint64 `json:"count"`
}

func (b *busiest[Name]) top(n int, text func(Name) string) []Tally {
	tallies := []Tally{}
	for name, count := range b.counts {
		tallies = append(tallies, Tally{Name: text(name), Count: count})
	}
	sortTallies(tallies)
	return tallies[:min(n, len(tallies))]
}

func sortTallies(tallies []Tally) {
	slices.SortFunc(tallies, func(a, b Tally) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Name, b.Name)) })
}
