package hold

import (
	"container/list"
	"sync"
	"time"
)

const (
	// Total is the size of the budget. One owner may hold half of it. A buffer
	// that holds more counts as half, so that no limit is too large to reach.
	Total = 256 << 20
	// Buffers above modest leave an eighth of the budget to those below.
	modest = 256 << 10
	// patience is how long a body may take to arrive before it must give way
	// to one that finds no room. Slow senders could otherwise hold it all.
	patience = time.Second
)

// Owner is the caller that a buffer is held for.
type Owner = [16]byte

// Budget is the memory that all buffers share. The zero value is ready.
type Budget struct {
	mu      sync.Mutex
	held    int
	byOwner map[Owner]int
	// arriving has the shares that can be interrupted, oldest first.
	arriving list.List
}

// share is one buffer's part of the budget, guarded by its lock.
type share struct {
	owner     Owner
	interrupt func()
	size      int
	since     time.Time
	place     *list.Element
	evicted   bool
}

// resize grows a share, if there is room or room can be made.
func (b *Budget) resize(s *share, size int, now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	more, room := min(size, Total/2)-s.size, Total
	if size > modest {
		room -= Total / 8
	}
	if s.evicted || b.byOwner[s.owner]+more > Total/2 {
		return false
	}
	for b.held+more > room {
		if !b.evictLocked(s, now) {
			return false
		}
	}
	if s.size == 0 && s.interrupt != nil {
		s.since, s.place = now, b.arriving.PushBack(s)
	}
	b.addLocked(s, more)
	return true
}

// evictLocked takes the room of the body that has been arriving the longest,
// unless that is the one asking or has not been slow.
func (b *Budget) evictLocked(asking *share, now time.Time) bool {
	if b.arriving.Len() == 0 {
		return false
	}
	oldest := b.arriving.Front().Value.(*share)
	if oldest == asking || now.Sub(oldest.since) < patience {
		return false
	}
	oldest.evicted = true
	oldest.interrupt()
	b.freeLocked(oldest)
	return true
}

// arrived ends the time in which a share can be evicted, and reports whether it survived it.
func (b *Budget) arrived(s *share) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unlistLocked(s)
	return !s.evicted
}

func (b *Budget) free(s *share) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.freeLocked(s)
}

func (b *Budget) freeLocked(s *share) {
	b.unlistLocked(s)
	b.addLocked(s, -s.size)
}

func (b *Budget) unlistLocked(s *share) {
	if s.place != nil {
		b.arriving.Remove(s.place)
		s.place = nil
	}
}

func (b *Budget) addLocked(s *share, size int) {
	if b.byOwner == nil {
		b.byOwner = map[Owner]int{}
	}
	s.size, b.held = s.size+size, b.held+size
	if b.byOwner[s.owner] += size; b.byOwner[s.owner] == 0 {
		delete(b.byOwner, s.owner)
	}
}
