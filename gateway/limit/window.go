package limit

import "time"

// Slots is how many parts a window is kept in.
const Slots = 60

// micros is an instant or a length of time in microseconds, which is as fine as Redis's clock.
type micros int64

func (m micros) duration() time.Duration { return time.Duration(m) * time.Microsecond }

// slot packs a count and the time of its last message into eight bytes. The
// time wraps after 50 days, longer than any window, so it is read by its
// distance from the newest.
type slot uint64

const (
	countBits    = 22
	maxSlotCount = 1<<countBits - 1
)

func newSlot(at micros, count int) slot { return slot(at)<<countBits | slot(count) }

func (s slot) count() int { return int(s & maxSlotCount) }

// window is a sliding log in which the messages of each sixtieth are merged.
// They all leave when the last of them would. So it never admits more than an
// exact log, asks for at most a sixtieth more patience, and never for more
// than its own length; and its size does not depend on the limit.
type window struct {
	slots  []slot // oldest first
	newest micros
	used   int
}

func (w *window) timeOf(s slot) micros {
	return w.newest - micros((newSlot(w.newest, maxSlotCount)-s)>>countBits)
}

// slide forgets the slots that are span old or more.
func (w *window) slide(now, span micros) {
	gone := 0
	for ; gone < len(w.slots) && w.timeOf(w.slots[gone])+span <= now; gone++ {
		w.used -= w.slots[gone].count()
	}
	if gone > 0 {
		w.slots = w.slots[:copy(w.slots, w.slots[gone:])]
	}
}

func (w *window) add(now, span micros, cost int) {
	now = max(now, w.newest)
	w.used += cost
	if last := len(w.slots) - 1; last >= 0 && now/(span/Slots) == w.newest/(span/Slots) {
		cost += w.slots[last].count()
		w.slots = w.slots[:last]
	}
	w.push(now, cost)
}

func (w *window) push(at micros, count int) {
	w.newest = at
	for ; count > 0; count -= maxSlotCount {
		w.slots = append(w.slots, newSlot(at, min(count, maxSlotCount)))
	}
}

// until returns how long it takes for no more than used to be left.
func (w *window) until(now, span micros, used int) time.Duration {
	left := w.used
	for _, s := range w.slots {
		if left -= s.count(); left <= used {
			return min(w.timeOf(s)+span-now, span).duration()
		}
	}
	return span.duration()
}

// judge records in d how the window finds it.
func (w *window) judge(now micros, d *Draw) {
	span := d.span()
	w.slide(now, span)
	d.Observe(w.used, w.until(now, span, min(w.used, d.Count)-1))
	if !d.fits(w.used) {
		d.Deny(w.until(now, span, d.Count-d.Cost))
	}
}

// charge adds a draw that fits.
func (w *window) charge(now micros, d *Draw) {
	w.add(now, d.span(), d.Cost)
	d.Observe(w.used, w.until(now, d.span(), w.used-1))
}

func windowOf(now micros, seen []Slot) (w window) {
	for _, s := range seen {
		w.used += s.Count
		w.push(now-micros(s.Age.Microseconds()), s.Count)
	}
	return w
}
