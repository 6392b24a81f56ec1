package auth

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/time/rate"
)

const (
	// refreshKeysAfter is when keys are fetched again in the background, so that
	// one which the issuer has withdrawn stops working.
	refreshKeysAfter = 5 * time.Minute
	// trustKeysFor is how long keys serve while the issuer cannot be reached.
	trustKeysFor = time.Hour
	// Anyone can send a token that names an unknown key, so fetches are rationed.
	fetchEvery = 2 * time.Second
	fetchBurst = 3
)

// issuer checks signatures against an authorization server's published keys,
// which it fetches on first need.
type issuer struct {
	// url has no trailing slash.
	url     string
	client  *http.Client
	outage  *outage
	latest  atomic.Pointer[keySet]
	ration  *rate.Limiter
	fetches flights[*keySet]
}

// keySet is the outcome of a fetch. A failed one keeps the keys from before.
type keySet struct {
	keys      []jose.JSONWebKey
	fetchedAt time.Time
	failed    bool
}

func newIssuer(url string, client *http.Client, outage *outage) *issuer {
	i := &issuer{
		url: strings.TrimSuffix(url, "/"), client: client, outage: outage,
		ration: rate.NewLimiter(rate.Every(fetchEvery), fetchBurst),
	}
	i.latest.Store(&keySet{failed: true})
	return i
}

func (i *issuer) is(url string) bool { return strings.TrimSuffix(url, "/") == i.url }

func (i *issuer) verify(ctx context.Context, signed *jose.JSONWebSignature, now time.Time) error {
	refresh := func() *keySet { return i.refresh(now) }
	held := i.latest.Load()
	if held.verifies(signed, now) {
		if now.Sub(held.fetchedAt) >= refreshKeysAfter {
			i.fetches.start("", refresh)
		}
		return nil
	}
	// The issuer may have changed its keys.
	latest, err := i.fetches.wait(ctx, "", refresh)
	switch {
	case err != nil:
		return err
	case latest != held && latest.verifies(signed, now):
		return nil
	case latest.failed && !latest.holds(signed.Signatures[0].Header.KeyID, now):
		return ErrUnverifiable
	}
	return errSignature
}

// refresh fetches the keys if the ration allows, and returns the latest.
func (i *issuer) refresh(now time.Time) *keySet {
	before := i.latest.Load()
	if !i.ration.AllowN(now, 1) {
		return before
	}
	keys, err := i.fetchKeys()
	i.outage.record(err, now)
	latest := &keySet{keys: keys, fetchedAt: now}
	if err != nil {
		latest = &keySet{keys: before.keys, fetchedAt: before.fetchedAt, failed: true}
	}
	i.latest.Store(latest)
	return latest
}

func (s *keySet) trusted(now time.Time) []jose.JSONWebKey {
	if now.Sub(s.fetchedAt) >= trustKeysFor {
		return nil
	}
	return s.keys
}

func (s *keySet) holds(id string, now time.Time) bool {
	return id != "" && slices.ContainsFunc(s.trusted(now), func(key jose.JSONWebKey) bool { return key.KeyID == id })
}

func (s *keySet) verifies(signed *jose.JSONWebSignature, now time.Time) bool {
	header := signed.Signatures[0].Header
	return slices.ContainsFunc(s.trusted(now), func(key jose.JSONWebKey) bool {
		if !agree(header.KeyID, key.KeyID) || !agree(header.Algorithm, key.Algorithm) {
			return false
		}
		_, err := signed.Verify(key.Key)
		return err == nil
	})
}

// agree compares a member that both a token and a key may leave out.
func agree(a, b string) bool { return a == b || a == "" || b == "" }
