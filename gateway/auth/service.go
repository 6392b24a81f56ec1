package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"
)

const (
	// rememberKeys is how long an unused key stays no stranger.
	rememberKeys = 24 * time.Hour
	// maxInvalidCache is short, since a key may be tried just before it exists.
	maxInvalidCache = 5 * time.Second
)

// service verifies keys with the operator's accounts service.
type service struct {
	url    string
	cache  time.Duration
	client *http.Client
	outage *outage
	// admitted holds the keys that have been valid, and refused all others, so
	// that made-up keys never push a real one out.
	admitted, refused verdicts
	lookups           flights[*verdict]
}

func newService(url string, cache time.Duration, client *http.Client, outage *outage) *service {
	return &service{
		url: url, cache: cache, client: client, outage: outage,
		admitted: newVerdicts(admittedBytes, max(cache, rememberKeys)),
		refused:  newVerdicts(refusedBytes, max(cache, maxInvalidCache)),
	}
}

func (s *service) verify(ctx context.Context, key string, now time.Time) (*Identity, error) {
	switch v := s.cached(key); {
	case v.fresh(now):
		return v.identity, v.refusal
	case s.admitted.has(key):
		return s.ask(ctx, key, now)
	case !httpguts.ValidHeaderFieldValue(key):
		return nil, errUnknownKey
	}
	return nil, ErrStranger
}

func (s *service) cached(key string) *verdict {
	if v := s.admitted.get(key); v != nil {
		return v
	}
	return s.refused.get(key)
}

func (s *service) ask(ctx context.Context, key string, now time.Time) (*Identity, error) {
	v, err := s.lookups.wait(ctx, key, func() *verdict { return s.lookUp(key, now) })
	if err != nil {
		return nil, err
	}
	return v.identity, v.refusal
}

func (s *service) lookUp(key string, now time.Time) *verdict {
	// Another lookup may have ended since this one's caller missed the cache.
	if v := s.cached(key); v.fresh(now) {
		return v
	}
	v, err := s.fetchVerdict(key, now)
	s.outage.record(err, now)
	switch {
	case err != nil:
		return &verdict{refusal: ErrUnverifiable}
	case v.identity != nil, errors.Is(v.refusal, ErrSuspended) && s.admitted.has(key):
		s.admitted.put(key, v)
	default:
		s.refused.put(key, v)
		s.admitted.forget(key)
	}
	return v
}

func (s *service) fetchVerdict(key string, now time.Time) (*verdict, error) {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	status, body, err := fetch(ctx, s.client, s.url, key)
	if err != nil {
		return nil, fmt.Errorf("asking the accounts service: %w", err)
	}
	switch status {
	case http.StatusOK:
		var owner struct {
			ID      label `json:"id"`
			Account label `json:"account"`
			Plan    label `json:"plan"`
		}
		// The decoder's error is dropped, since it may quote the reply.
		if json.Unmarshal(body, &owner) != nil || owner.ID == "" {
			return nil, errors.New("the accounts service answered 200, but not with a JSON object that has an id, and whose id, account and plan are strings or numbers")
		}
		identity := keyIdentity(key, string(owner.ID), string(owner.Account), string(owner.Plan))
		return &verdict{identity: identity, staleAt: now.Add(s.cache)}, nil
	case http.StatusUnauthorized, http.StatusNotFound:
		return &verdict{refusal: errUnknownKey, staleAt: now.Add(min(s.cache, maxInvalidCache))}, nil
	case http.StatusForbidden:
		return &verdict{refusal: ErrSuspended, staleAt: now.Add(s.cache)}, nil
	}
	return nil, fmt.Errorf("the accounts service answered %d, which is none of 200, 401, 403 and 404", status)
}

// label is a JSON string, or a number exactly as it was written.
type label string

func (l *label) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() == '0' {
		*l = label(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(l))
}
