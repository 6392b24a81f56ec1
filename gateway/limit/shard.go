package limit

import "sync"

// shard is the counts of some of the subjects. But for release, its methods need its lock.
type shard struct {
	sync.Mutex
	entries map[key]*entry
	// inFlight has no zeros, so open connections bound it.
	inFlight map[key]int
	capacity int
	// tidyAt is the size at which expired entries are next cleared away, and
	// peak the largest that the map has been.
	tidyAt, peak int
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

// judge records in d how it stands, and returns its entry. There is none for a
// subject not seen lately, nor for requests in flight.
func (s *shard) judge(now micros, d *Draw) *entry {
	if d.span() == 0 {
		used := s.inFlight[d.key()]
		if d.Observe(used, ConcurrentWait); !d.fits(used) {
			d.Deny(ConcurrentWait)
		}
		return nil
	}
	e := s.entries[d.key()]
	if e == nil {
		new(window).judge(now, d)
		return nil
	}
	e.judge(now, d)
	if e.refusal != nil && e.refusal.trustedUntil <= now {
		e.refusal = nil
	}
	if e.refusal != nil {
		e.refusal.judge(now, d)
	}
	return e
}

// charge adds a draw that fits to the entry that judge returned.
func (s *shard) charge(now micros, d *Draw, e *entry) {
	if d.span() == 0 {
		used := s.inFlight[d.key()] + d.Cost
		s.inFlight[d.key()] = used
		d.Observe(used, ConcurrentWait)
		return
	}
	if e == nil {
		e = s.create(now, d)
	}
	e.count, e.refusal = d.Count, nil
	e.charge(now, d)
}

func (s *shard) release(d *Draw) {
	s.Lock()
	defer s.Unlock()
	if used := s.inFlight[d.key()] - d.Cost; used > 0 {
		s.inFlight[d.key()] = used
	} else {
		delete(s.inFlight, d.key())
	}
}

func (s *shard) remember(now micros, d *Draw, trust micros) {
	e := s.entries[d.key()]
	if e == nil {
		e = s.create(now, d)
	}
	e.refusal = &refusal{windowOf(now, d.Seen), now + trust}
	e.refusal.judge(now, d)
}

func (s *shard) create(now micros, d *Draw) *entry {
	e := &entry{window: window{newest: now}, span: d.span(), count: d.Count}
	s.entries[d.key()] = e
	return e
}
