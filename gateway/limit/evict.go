package limit

import "maps"

func (s *shard) makeRoom(now micros) {
	if len(s.entries) > s.tidyAt {
		s.sweep(now)
		s.evict()
		s.tidyAt = min(max(2*len(s.entries), 1024), s.capacity)
	}
}

func (s *shard) sweep(now micros) {
	s.peak = max(s.peak, len(s.entries))
	maps.DeleteFunc(s.entries, func(_ key, e *entry) bool {
		e.slide(now, e.span)
		return e.used == 0 && (e.refusal == nil || e.refusal.trustedUntil <= now)
	})
	if len(s.entries) < s.peak/4 { // a map never shrinks by itself
		s.entries, s.peak = maps.Collect(maps.All(s.entries)), len(s.entries)
	}
}

// evict forgets the least used entries of a full shard, until an eighth of it is free.
func (s *shard) evict() {
	excess := len(s.entries) - s.capacity*7/8
	if excess <= 0 {
		return
	}
	var atLevel [fullLevel + 1]int
	for _, e := range s.entries {
		atLevel[e.level()]++
	}
	last := 0
	for ; last < fullLevel && atLevel[last] < excess; last++ {
		excess -= atLevel[last]
	}
	maps.DeleteFunc(s.entries, func(_ key, e *entry) bool {
		level := e.level()
		if level == last {
			excess--
		}
		return level < last || level == last && excess >= 0
	})
}

const fullLevel = 64

// level says how much of its limit an entry has used, from 0 to fullLevel.
func (e *entry) level() int {
	used := e.used
	if e.refusal != nil {
		used = max(used, e.refusal.used)
	}
	return min(used*fullLevel/e.count, fullLevel)
}
