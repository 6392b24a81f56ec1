package auth

import (
	"context"
	"strings"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/singleflight"
)

// verdict is what was found out about one credential.
type verdict struct {
	// Exactly one of identity and refusal is set.
	identity *Identity
	refusal  error
	// staleAt is when the credential must be looked up again.
	staleAt time.Time
	// expires is the credential's own end, if it has one.
	expires time.Time
	// epoch is that of the store, when a stored key was looked up.
	epoch uint64
	// audiences are those that a token names.
	audiences []string
}

func (v *verdict) fresh(now time.Time) bool { return v != nil && now.Before(v.staleAt) }

func (v *verdict) expired(now time.Time) bool { return !v.expires.IsZero() && !now.Before(v.expires) }

// The memory for verdicts on genuine credentials and on all others, in bytes.
const (
	admittedBytes = 96 << 20
	refusedBytes  = 4 << 20
	// verdictBytes is about what one takes, apart from its credential.
	verdictBytes = 512
)

// verdicts is a bounded cache. It keeps stale verdicts too, as a record of who
// has been here. Its key is the credential itself, because a digest of a long
// token would cost several times the whole lookup.
type verdicts struct {
	cache *otter.Cache[string, *verdict]
}

func newVerdicts(maxBytes uint64, forgetAfter time.Duration) verdicts {
	return verdicts{otter.Must(&otter.Options[string, *verdict]{
		MaximumWeight:    maxBytes,
		Weigher:          func(credential string, _ *verdict) uint32 { return uint32(len(credential) + verdictBytes) },
		ExpiryCalculator: otter.ExpiryWriting[string, *verdict](forgetAfter),
	})}
}

// get returns nil if there is no verdict. It spares the eviction policy's
// bookkeeping: a credential in use is put again whenever its verdict ages.
func (vs verdicts) get(credential string) *verdict {
	entry, _ := vs.cache.GetEntryQuietly(credential)
	return entry.Value
}

func (vs verdicts) has(credential string) bool { return vs.get(credential) != nil }

func (vs verdicts) put(credential string, v *verdict) { vs.cache.Set(strings.Clone(credential), v) }

func (vs verdicts) forget(credential string) { vs.cache.Invalidate(credential) }

// flights merges simultaneous lookups of one thing. A lookup runs on its own,
// so it must bound its own time, and a waiter that leaves harms no other.
type flights[T any] struct {
	group singleflight.Group
}

// start begins a lookup unless one is under way, and does not wait for it.
func (f *flights[T]) start(name string, lookUp func() T) <-chan singleflight.Result {
	return f.group.DoChan(name, func() (any, error) { return lookUp(), nil })
}

// wait is start, and then the result. It fails only if ctx ends first.
func (f *flights[T]) wait(ctx context.Context, name string, lookUp func() T) (result T, err error) {
	select {
	case landed := <-f.start(name, lookUp):
		return landed.Val.(T), nil
	case <-ctx.Done():
		return result, ErrUnverifiable
	}
}
