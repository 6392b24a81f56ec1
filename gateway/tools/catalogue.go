package tools

import (
	"context"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
)

const (
	refreshEvery = time.Minute
	// firstRetry is the pause after a failure. It doubles up to refreshEvery,
	// but while there is no listing a call cuts it back to this.
	firstRetry = time.Second
	// Patience is how long after a refresh is asked for calls will wait for it.
	Patience = 2 * time.Second
	// Announced changes start refreshes at most this often, after a first few.
	changeEvery, changeBurst = time.Second, 5
)

// catalogue keeps the last good listing. It is idle until first needed; from
// then on one goroutine refreshes it, and another may listen for changes.
type catalogue struct {
	transport http.RoundTripper
	lock      *Lock
	onChange  func()
	log       *zap.Logger

	held atomic.Pointer[listing]
	// awaited is the refresh that calls should wait for, if there is one.
	awaited atomic.Pointer[refresh]

	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	// queued holds the one refresh that is asked for and not yet begun.
	queued chan *refresh

	mu       sync.Mutex
	started  bool
	fetching bool
	pace     *rate.Limiter
	failedAt time.Time // zero after a success
	sluggish bool      // the last refresh outlasted Patience
}

// refresh is one request for a new listing, shared by all who need it.
type refresh struct {
	notBefore time.Time
	// waiting ends when the refresh does, or when Patience runs out.
	waiting context.Context
	finish  context.CancelFunc
}

func newCatalogue(transport http.RoundTripper, lock *Lock, onChange func(), log *zap.Logger) *catalogue {
	c := &catalogue{
		transport: transport, lock: lock, onChange: onChange, log: log,
		queued: make(chan *refresh, 1),
		pace:   rate.NewLimiter(rate.Every(changeEvery), changeBurst),
	}
	c.ctx, c.stop = context.WithCancel(context.Background())
	return c
}

// get returns the listing, or nil if there is none. It waits briefly for the
// first one, and for the one that follows a change.
func (c *catalogue) get(ctx context.Context) *listing {
	if c.held.Load() == nil {
		c.need()
	}
	if r := c.awaited.Load(); r != nil {
		select {
		case <-r.waiting.Done():
		case <-ctx.Done():
		}
	}
	return c.held.Load()
}

// need asks for a first listing, unless one is on its way or has just failed.
func (c *catalogue) need() {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.ctx.Err() != nil:
	case !c.started:
		c.started = true
		c.askLocked()
		c.workers.Go(c.run)
	case !c.fetching && !c.failedAt.IsZero() && time.Since(c.failedAt) >= firstRetry:
		c.askLocked()
	}
}

func (c *catalogue) changed() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.started {
		c.askLocked()
	}
}

// askLocked queues a refresh. Calls wait for it only if it is likely to be
// quick, so neither a hanging upstream nor a storm of changes slows them all.
func (c *catalogue) askLocked() {
	if len(c.queued) > 0 {
		return
	}
	delay := c.pace.Reserve().Delay()
	r := &refresh{notBefore: time.Now().Add(delay)}
	r.waiting, r.finish = context.WithTimeout(c.ctx, Patience)
	if delay == 0 && !c.sluggish {
		c.awaited.Store(r)
	}
	c.queued <- r
}

func (c *catalogue) run() {
	startListening := sync.OnceFunc(func() { c.workers.Go(c.listen) })
	pause, retry := refreshEvery, firstRetry
	for {
		var asked *refresh
		select {
		case <-c.ctx.Done():
			return
		case <-time.After(pause):
		case asked = <-c.queued:
			if !sleep(c.ctx, time.Until(asked.notBefore)) {
				return
			}
		}
		announces, err := c.update()
		if asked != nil {
			c.awaited.CompareAndSwap(asked, nil)
			asked.finish()
		}
		if announces {
			startListening()
		}
		if err != nil {
			pause, retry = retry, min(2*retry, refreshEvery)
		} else {
			pause, retry = refreshEvery, firstRetry
		}
	}
}

// update fetches a listing, and reports whether the upstream announces changes.
func (c *catalogue) update() (announces bool, err error) {
	c.begin()
	defer func(began time.Time) { c.end(time.Since(began), err) }(time.Now())

	got, err := fetch(c.ctx, c.transport, "")
	if err != nil {
		return false, err
	}
	previous := c.held.Load()
	next := newListing(got.tools, previous, c.lock, c.log)
	c.held.Store(next)
	if previous != nil && !maps.Equal(previous.byName, next.byName) {
		c.onChange()
	}
	return got.announces, nil
}

func (c *catalogue) begin() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fetching = true
}

// end records how a refresh went. A run of failures is logged once.
func (c *catalogue) end(took time.Duration, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	wasFailing := !c.failedAt.IsZero()
	c.fetching, c.sluggish, c.failedAt = false, took >= Patience, time.Time{}
	if err != nil {
		c.failedAt = time.Now()
	}
	switch {
	case c.ctx.Err() != nil:
	case err != nil && !wasFailing:
		c.log.Warn("cannot list the upstream's tools; if it wants a credential, send one with upstream_header",
			zap.Bool("using_last_list", c.held.Load() != nil), zap.Error(err))
	case err == nil && wasFailing:
		c.log.Info("listed the upstream's tools again")
	}
}

func (c *catalogue) close() {
	c.mu.Lock()
	c.stop()
	c.mu.Unlock()
	c.workers.Wait()
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
