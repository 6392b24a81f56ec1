package auth

import (
	"context"
	"errors"
)

// FormatVersion is written into the key file and into each record in Redis.
// Data of any other version is refused, and never changed.
const FormatVersion = 1

// The ways in which a working [Store] declines.
var (
	ErrNoSuchKey     = errors.New("no key has that id")
	ErrNoSuchAccount = errors.New("no key belongs to that account")
	ErrKeyExists     = errors.New("a key with that id already exists")
)

// Store holds the keys that the commands make, for any number of processes. A
// change is stored, and shows in every Find, once its method returns nil. Each
// method bounds its own time.
type Store interface {
	// Revision returns a text that changes when a key is deleted, or an account
	// is suspended or resumed. It may change at other times too, and is cheap.
	Revision(ctx context.Context) (string, error)
	// Find returns the key with an id, or [ErrNoSuchKey].
	Find(ctx context.Context, id string) (Entry, error)
	// List returns every key, in no particular order.
	List(ctx context.Context) ([]Entry, error)
	// Add stores a valid key, or returns [ErrKeyExists].
	Add(ctx context.Context, key Key) error
	// Delete removes the key with an id, or returns [ErrNoSuchKey].
	Delete(ctx context.Context, id string) error
	// SetSuspended suspends or resumes an account, and with it keys that are
	// added later. An account that has no keys and is not suspended is most
	// likely mistyped, and gets [ErrNoSuchAccount].
	SetSuspended(ctx context.Context, account string, suspended bool) error
}

// Entry is a stored key, and the standing of its account.
type Entry struct {
	Key
	Suspended bool
}
