package auth

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

const (
	// secretPrefix lets people and secret scanners recognise a key.
	secretPrefix = "mcpg_"
	secretBytes  = 20
	idBytes      = 8
	maxNameBytes = 128
)

// NewSecret returns a new API key.
func NewSecret() string {
	random := make([]byte, secretBytes)
	_, _ = rand.Read(random) // never fails
	return secretPrefix + hex.EncodeToString(random)
}

// IsSecret reports whether text has the shape of a key from [NewSecret].
func IsSecret(text string) bool {
	random, ok := strings.CutPrefix(text, secretPrefix)
	return ok && isHex(random, secretBytes)
}

// IsID reports whether text has the shape of a key's id.
func IsID(text string) bool { return isHex(text, idBytes) }

func isHex(text string, bytes int) bool {
	return len(text) == 2*bytes && strings.Trim(text, "0123456789abcdef") == ""
}

// Hash is the SHA-256 of a key, in hexadecimal. A key is too random to guess,
// so its hash needs neither salt nor stretching.
type Hash string

// HashOf returns the hash of a key.
func HashOf(secret string) Hash {
	sum := sha256.Sum256([]byte(secret))
	return Hash(hex.EncodeToString(sum[:]))
}

// ID returns the key's public name. It is the start of the hash, so one index
// finds a key both by its secret and by its id.
func (h Hash) ID() string { return string(h[:2*idBytes]) }

// Key is what is stored of an API key.
type Key struct {
	Hash    Hash      `json:"sha256"`
	Account string    `json:"account"`
	Plan    string    `json:"plan,omitzero"`
	Created time.Time `json:"created,omitzero"`
	// Expires is zero for a key that never does.
	Expires time.Time `json:"expires,omitzero"`
}

// Validate says what, if anything, keeps k from being stored.
func (k Key) Validate() error {
	switch {
	case !isHex(string(k.Hash), sha256.Size):
		return errors.New("a key's sha256 must be 64 hexadecimal digits in lower case")
	case k.Account == "":
		return errors.New("a key needs an account")
	}
	return cmp.Or(validName("account", k.Account), validName("plan", k.Plan))
}

func validName(what, name string) error {
	unprintable := func(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) }
	if len(name) > maxNameBytes || name != strings.TrimSpace(name) || strings.ContainsFunc(name, unprintable) {
		return fmt.Errorf("the %s must be at most %d bytes of printable text, with no space at either end", what, maxNameBytes)
	}
	return nil
}
