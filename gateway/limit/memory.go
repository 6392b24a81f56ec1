package limit

import (
	"hash/maphash"
	"math/bits"
	"sync"
	"time"
)

const (
	shardCount = 64 // one bit each in a uint64
	// DefaultCapacity holds a million callers with room to spare, in about 200 MB.
	DefaultCapacity = 1_280_000
)

// Memory is one instance's counts. It is bounded: when it is full it forgets
// those who have used the least of their limit, who gain least by it.
type Memory struct {
	shards [shardCount]shard
	seed   maphash.Seed
	// start anchors the monotonic clock to the wall's, so that slots line up
	// with a shared store's but a change of the time moves nothing.
	start time.Time

	mu       sync.Mutex
	counters map[string]*Counter
}

// NewMemory returns a store for about capacity counts.
func NewMemory(capacity int) *Memory {
	m := &Memory{seed: maphash.MakeSeed(), start: time.Now(), counters: map[string]*Counter{}}
	for i := range m.shards {
		m.shards[i] = shard{entries: map[key]*entry{}, inFlight: map[key]int{}, capacity: max(capacity/shardCount, 8)}
	}
	return m
}

// Counter returns the one counter of that name.
func (m *Memory) Counter(name string, window time.Duration) *Counter {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.counters[name] == nil {
		m.counters[name] = &Counter{Name: name, Window: window, id: uint32(len(m.counters))}
	}
	return m.counters[name]
}

// Charge adds each draw that fits, unless one that refuses does not. A draw
// that is already over stays so.
func (m *Memory) Charge(at time.Time, draws []Draw) {
	now := m.micros(at)
	defer m.unlock(m.lock(draws))
	var room [4]*entry
	entries := room[:0]
	for i := range draws {
		entries = append(entries, draws[i].shard.judge(now, &draws[i]))
	}
	if Refused(draws) != nil {
		return
	}
	for i, e := range entries {
		if d := &draws[i]; d.Charged() {
			d.shard.charge(now, d, e)
		}
	}
	makeRoom(now, draws)
}

// Release gives back the slots that an admitted request holds.
func (m *Memory) Release(draws []Draw) {
	for i := range draws {
		if d := &draws[i]; d.HoldsSlot() {
			d.shard.release(d)
		}
	}
}

// peek judges the draws without charging. It reports whether they are refused
// in a way that a shared store could add nothing to.
func (m *Memory) peek(at time.Time, draws []Draw) (settled bool) {
	now := m.micros(at)
	defer m.unlock(m.lock(draws))
	for i := range draws {
		d := &draws[i]
		e := d.shard.judge(now, d)
		settled = settled || d.Over && d.Refuses && (d.span() == 0 || e != nil && e.refusal != nil)
	}
	return settled
}

// remember keeps the shared windows that the draws were found over in, for at most trust.
func (m *Memory) remember(at time.Time, draws []Draw, trust time.Duration) {
	now := m.micros(at)
	defer m.unlock(m.lock(draws))
	for i := range draws {
		if d := &draws[i]; d.Over && d.span() > 0 {
			d.shard.remember(now, d, min(micros(trust.Microseconds()), d.span()))
		}
	}
	makeRoom(now, draws)
}

// makeRoom comes last, since it may forget an entry that was just looked up.
func makeRoom(now micros, draws []Draw) {
	for i := range draws {
		draws[i].shard.makeRoom(now)
	}
}

// Sweep forgets the counts that have run out.
func (m *Memory) Sweep(at time.Time) {
	for i := range m.shards {
		s := &m.shards[i]
		s.Lock()
		s.sweep(m.micros(at))
		s.Unlock()
	}
}

// Len is the number of counts that are held.
func (m *Memory) Len() (n int) {
	for i := range m.shards {
		s := &m.shards[i]
		s.Lock()
		n += len(s.entries) + len(s.inFlight)
		s.Unlock()
	}
	return n
}

func (m *Memory) micros(at time.Time) micros {
	return micros(m.start.UnixMicro() + at.Sub(m.start).Microseconds())
}

// lock finds the draws' shards, takes them in order, and returns them as a set.
func (m *Memory) lock(draws []Draw) (set uint64) {
	for i := range draws {
		index := maphash.Comparable(m.seed, draws[i].Subject) % shardCount
		draws[i].shard, set = &m.shards[index], set|1<<index
	}
	for rest := set; rest != 0; rest &= rest - 1 {
		m.shards[bits.TrailingZeros64(rest)].Lock()
	}
	return set
}

func (m *Memory) unlock(set uint64) {
	for ; set != 0; set &= set - 1 {
		m.shards[bits.TrailingZeros64(set)].Unlock()
	}
}
