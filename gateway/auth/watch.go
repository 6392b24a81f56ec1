package auth

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// pollEvery is the age at which the revision is read again, in the background.
	pollEvery = 250 * time.Millisecond
	// maxPollAge is the age at which callers wait for that reading.
	maxPollAge = 750 * time.Millisecond
)

// watch notices changes to a store. Its callers drive it, so an idle gateway
// asks nothing of the store, and a busy one never waits for it.
type watch struct {
	store  Store
	outage *outage
	// epoch counts changes. A verdict from an earlier epoch is void.
	epoch   atomic.Uint64
	last    atomic.Pointer[poll]
	polling atomic.Bool
	polls   flights[*poll]
}

// poll is one attempt to read the revision. A failed one keeps the revision
// from before.
type poll struct {
	at       time.Time
	revision string
	failed   bool
}

func newWatch(store Store, outage *outage) *watch {
	w := &watch{store: store, outage: outage}
	w.last.Store(&poll{})
	return w
}

// epochAt returns an epoch that reflects every change older than maxPollAge.
// While the store fails the epoch stands, and verdicts last until they age.
func (w *watch) epochAt(ctx context.Context, now time.Time) (uint64, error) {
	switch age := now.Sub(w.last.Load().at); {
	case age >= maxPollAge && !w.stalled():
		if _, err := w.polls.wait(ctx, "", func() *poll { return w.poll(now) }); err != nil {
			return 0, err
		}
	case age >= pollEvery && !w.polling.Load():
		w.polls.start("", func() *poll { return w.poll(now) })
	}
	return w.epoch.Load(), nil
}

// stalled reports whether waiting would only add the store's timeout to a call.
func (w *watch) stalled() bool { return w.polling.Load() && w.last.Load().failed }

func (w *watch) poll(now time.Time) *poll {
	w.polling.Store(true)
	defer w.polling.Store(false)
	revision, err := w.store.Revision(context.Background())
	w.outage.record(err, now)
	if before := w.last.Load().revision; err != nil {
		revision = before
	} else if revision != before {
		w.changed()
	}
	latest := &poll{at: now, revision: revision, failed: err != nil}
	w.last.Store(latest)
	return latest
}

// changed voids every verdict.
func (w *watch) changed() { w.epoch.Add(1) }
