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

type key struct {
	subject Subject
	counter uint32
}

type entry struct {
	window
	span  micros
	count int
	// refusal is the shared window that last refused this subject. Others only
	// add to it, so while this copy refuses there is no need to ask again.
	refusal *refusal
}

type refusal struct {
	window
	trustedUntil micros
}

// NewMemory returns a store for about capacity counts.
func NewMemory(capacity int) *Memory {
	m := &Memory{seed: maphash.MakeSeed(), start: time.Now(), counters: map[string]*Counter{}}
	for i := range m.shards {
		m.shards[i] = shard{entries: map[key]*entry{}, capacity: max(capacity/shardCount, 8)}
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
		e := m.find(&draws[i])
		e.judge(now, &draws[i])
		entries = append(entries, e)
	}
	if Refused(draws) != nil {
		return
	}
	for i, e := range entries {
		if d := &draws[i]; d.Charged() {
			if e == nil {
				e = m.create(now, d)
			}
			e.count, e.refusal = d.Count, nil
			e.charge(now, d)
		}
	}
	m.makeRoom(now, draws)
}

// Release gives back the slots that an admitted request holds.
func (m *Memory) Release(draws []Draw) {
	defer m.unlock(m.lock(draws))
	for i := range draws {
		if d := &draws[i]; d.HoldsSlot() {
			m.find(d).used -= d.Cost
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
		e := m.find(d)
		e.judge(now, d)
		settled = settled || d.Over && d.Refuses && e != nil && (e.refusal != nil || e.span == 0)
	}
	return settled
}

// remember keeps the shared windows that the draws were found over in, for at most trust.
func (m *Memory) remember(at time.Time, draws []Draw, trust time.Duration) {
	now := m.micros(at)
	defer m.unlock(m.lock(draws))
	for i := range draws {
		d := &draws[i]
		if !d.Over || d.Counter.Window == 0 {
			continue
		}
		e := m.find(d)
		if e == nil {
			e = m.create(now, d)
		}
		e.refusal = &refusal{windowOf(now, d.Seen), now + micros(min(trust, d.Counter.Window).Microseconds())}
		e.refusal.judge(now, d)
	}
	m.makeRoom(now, draws)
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
		n += len(s.entries)
		s.Unlock()
	}
	return n
}

func (m *Memory) micros(at time.Time) micros {
	return micros(m.start.UnixMicro() + at.Sub(m.start).Microseconds())
}

func (m *Memory) shardIndex(d *Draw) uint64 {
	return maphash.Comparable(m.seed, d.Subject) % shardCount
}

// lock takes the draws' shards in order, and returns them as a set.
func (m *Memory) lock(draws []Draw) (set uint64) {
	for i := range draws {
		set |= 1 << m.shardIndex(&draws[i])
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

func (m *Memory) find(d *Draw) *entry {
	return m.shards[m.shardIndex(d)].entries[key{d.Subject, d.Counter.id}]
}

func (m *Memory) create(now micros, d *Draw) *entry {
	e := &entry{window: window{newest: now}, span: micros(d.Counter.Window.Microseconds()), count: d.Count}
	m.shards[m.shardIndex(d)].entries[key{d.Subject, d.Counter.id}] = e
	return e
}

func (m *Memory) makeRoom(now micros, draws []Draw) {
	for i := range draws {
		if s := &m.shards[m.shardIndex(&draws[i])]; len(s.entries) > s.tidyAt {
			s.sweep(now)
			s.evict()
			s.tidyAt = min(max(2*len(s.entries), 1024), max(s.capacity, len(s.entries)*9/8))
		}
	}
}

// judge finds a draw in an entry, which is nil for a subject not seen lately.
func (e *entry) judge(now micros, d *Draw) {
	if e == nil {
		new(window).judge(now, d)
		return
	}
	e.window.judge(now, d)
	if e.refusal != nil && e.refusal.trustedUntil <= now {
		e.refusal = nil
	}
	if e.refusal != nil {
		e.refusal.judge(now, d)
	}
}
