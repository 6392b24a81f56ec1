// Package storetest is the one test suite of every [auth.Store].
package storetest

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/gateway/auth"
)

// NewKey returns a valid key of an account.
func NewKey(account string) auth.Key {
	return auth.Key{Hash: auth.HashOf(auth.NewSecret()), Account: account, Created: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}
}

// Run tests a kind of store. open returns one new, empty store twice, as two
// processes would see it.
func Run(t *testing.T, open func(*testing.T) (one, other auth.Store)) {
	for name, test := range map[string]func(*testing.T, auth.Store, auth.Store){
		"life of a key":        lifeOfAKey,
		"suspension":           suspension,
		"revision":             revision,
		"simultaneous changes": simultaneousChanges,
	} {
		t.Run(name, func(t *testing.T) {
			one, other := open(t)
			test(t, one, other)
		})
	}
}

func expect(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

// Holds fails the test unless List and Find both give exactly these entries.
func Holds(t *testing.T, store auth.Store, want ...auth.Entry) {
	t.Helper()
	listed, err := store.List(t.Context())
	expect(t, err, nil)
	byHash := func(a, b auth.Entry) int { return strings.Compare(string(a.Hash), string(b.Hash)) }
	slices.SortFunc(listed, byHash)
	slices.SortFunc(want, byHash)
	if !slices.Equal(listed, want) {
		t.Fatalf("listed %+v, want %+v", listed, want)
	}
	for _, entry := range want {
		if found, err := store.Find(t.Context(), entry.Hash.ID()); found != entry {
			t.Fatalf("found %+v, %v, want %+v", found, err, entry)
		}
	}
}

func lifeOfAKey(t *testing.T, one, other auth.Store) {
	ctx := t.Context()
	key := NewKey(`Café & "Crème" {eu}/1`)
	key.Plan, key.Expires = "pro", key.Created.Add(1500*time.Millisecond)
	Holds(t, other)

	expect(t, one.Add(ctx, key), nil)
	found, err := other.Find(ctx, key.Hash.ID())
	if found.Key != key {
		t.Fatalf("found %+v, %v, want %+v", found, err, key)
	}
	expect(t, other.Add(ctx, auth.Key{Hash: key.Hash, Account: "usurper"}), auth.ErrKeyExists)
	Holds(t, one, auth.Entry{Key: key})

	expect(t, other.Delete(ctx, key.Hash.ID()), nil)
	_, err = one.Find(ctx, key.Hash.ID())
	expect(t, err, auth.ErrNoSuchKey)
	expect(t, one.Delete(ctx, key.Hash.ID()), auth.ErrNoSuchKey)
	Holds(t, one)
}

func suspension(t *testing.T, one, other auth.Store) {
	ctx := t.Context()
	early, late, bystander := NewKey("acme"), NewKey("acme"), NewKey("other")
	expect(t, one.SetSuspended(ctx, "acme", true), auth.ErrNoSuchAccount)
	expect(t, one.SetSuspended(ctx, "acme", false), auth.ErrNoSuchAccount)
	expect(t, errors.Join(one.Add(ctx, early), one.Add(ctx, bystander)), nil)

	for range 2 {
		expect(t, one.SetSuspended(ctx, "acme", true), nil)
	}
	Holds(t, other, auth.Entry{Key: early, Suspended: true}, auth.Entry{Key: bystander})

	// A suspension outlasts the account's keys.
	expect(t, errors.Join(one.Delete(ctx, early.Hash.ID()), one.Add(ctx, late)), nil)
	Holds(t, other, auth.Entry{Key: late, Suspended: true}, auth.Entry{Key: bystander})

	for range 2 {
		expect(t, one.SetSuspended(ctx, "acme", false), nil)
	}
	Holds(t, other, auth.Entry{Key: late}, auth.Entry{Key: bystander})

	expect(t, one.Delete(ctx, late.Hash.ID()), nil)
	expect(t, one.SetSuspended(ctx, "acme", true), auth.ErrNoSuchAccount)
}

func revision(t *testing.T, one, other auth.Store) {
	ctx := t.Context()
	var seen []string
	after := func(change string, err error) {
		t.Helper()
		expect(t, err, nil)
		first, err := other.Revision(ctx)
		expect(t, err, nil)
		if again, _ := other.Revision(ctx); again != first || slices.Contains(seen, first) {
			t.Fatalf("after %s the revision is %q, then %q, and was %q", change, first, again, seen)
		}
		seen = append(seen, first)
	}
	key := NewKey("acme")
	after("nothing", nil)
	after("the first key", one.Add(ctx, key))
	after("suspending", one.SetSuspended(ctx, "acme", true))
	after("resuming", one.SetSuspended(ctx, "acme", false))
	after("deleting", one.Delete(ctx, key.Hash.ID()))
}

func simultaneousChanges(t *testing.T, one, other auth.Store) {
	var (
		writers sync.WaitGroup
		want    []auth.Entry
	)
	for _, store := range slices.Repeat([]auth.Store{one, other}, 6) {
		kept, dropped := NewKey("acme"), NewKey("acme")
		want = append(want, auth.Entry{Key: kept})
		writers.Go(func() {
			ctx := t.Context()
			if err := errors.Join(store.Add(ctx, dropped), store.Add(ctx, kept), store.Delete(ctx, dropped.Hash.ID())); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	Holds(t, one, want...)
}
