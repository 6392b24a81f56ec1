package upstream

import (
	"context"
	"sync"
	"time"
)

// watchDelay is the longest that an exchange goes on after its context is cancelled.
const watchDelay = 20 * time.Millisecond

// watcher aborts exchanges when their contexts end. To follow a request's
// context takes a channel, a map and another context, so that is put off for a
// moment, by which time a quick exchange is over.
type watcher struct {
	mu sync.Mutex
	// pending has nil in the place of each exchange that is over.
	pending []*exchange
}

func (w *watcher) add(x *exchange) {
	if deadline, ok := x.ctx.Deadline(); ok && time.Until(deadline) < watchDelay {
		x.watch()
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.pending) == 0 {
		time.AfterFunc(watchDelay, w.follow)
	}
	x.place, w.pending = len(w.pending), append(w.pending, x)
}

func (w *watcher) follow() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, x := range w.pending {
		if x != nil {
			x.watch()
		}
	}
	clear(w.pending)
	w.pending = w.pending[:0]
}

func (x *exchange) watch() { x.unwatch = context.AfterFunc(x.ctx, x.abort) }

// remove must be called once only, since the place goes to another exchange.
func (w *watcher) remove(x *exchange) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if x.unwatch == nil {
		w.pending[x.place] = nil
	} else {
		x.unwatch()
	}
}
