package auth

import (
	"context"
	"errors"
	"strconv"
	"time"
)

// storedKeys verifies keys against a [Store]. An unknown key is never cached,
// so a new one works at once and made-up ones take no memory.
type storedKeys struct {
	store    Store
	cache    time.Duration
	outage   *outage
	watch    *watch
	admitted verdicts
	lookups  flights[*verdict]
}

func newStoredKeys(store Store, cache time.Duration, outage *outage) *storedKeys {
	return &storedKeys{
		store: store, cache: cache, outage: outage,
		watch:    newWatch(store, outage),
		admitted: newVerdicts(admittedBytes, max(cache, time.Minute)),
	}
}

func (s *storedKeys) verify(ctx context.Context, secret string, now time.Time) (*Identity, error) {
	v := s.admitted.get(secret)
	if v == nil && !IsSecret(secret) {
		return nil, errUnknownKey
	}
	epoch, err := s.watch.epochAt(ctx, now)
	if err == nil && (!v.fresh(now) || v.epoch != epoch) {
		// A lookup that began before a change must not answer for after it.
		name := secret + strconv.FormatUint(epoch, 10)
		v, err = s.lookups.wait(ctx, name, func() *verdict { return s.lookUp(secret, epoch, now) })
	}
	switch {
	case err != nil:
		return nil, err
	case v.expired(now):
		return nil, errKeyExpired
	}
	return v.identity, v.refusal
}

func (s *storedKeys) lookUp(secret string, epoch uint64, now time.Time) *verdict {
	hash := HashOf(secret)
	entry, err := s.store.Find(context.Background(), hash.ID())
	if errors.Is(err, ErrNoSuchKey) || err == nil && entry.Hash != hash {
		s.admitted.forget(secret)
		return &verdict{refusal: errUnknownKey}
	}
	s.outage.record(err, now)
	if err != nil {
		return &verdict{refusal: ErrUnverifiable}
	}
	v := &verdict{staleAt: now.Add(s.cache), expires: entry.Expires, epoch: epoch}
	if entry.Suspended {
		v.refusal = ErrSuspended
	} else {
		v.identity = keyIdentity(secret, hash.ID(), entry.Account, entry.Plan)
	}
	s.admitted.put(secret, v)
	return v
}
