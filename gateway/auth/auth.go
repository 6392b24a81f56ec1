// Package auth says who a bearer credential belongs to. It verifies API keys
// against a [Store] or the operator's accounts service, and OAuth tokens
// against their issuer's public keys. It never sees a request, and runs no
// goroutine while it is not being asked.
package auth

import (
	"context"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/mcpgate/mcpgate/config"
)

// maxCredential is the most that Caddy takes for all headers by default.
const maxCredential = 16 << 10

// Authenticator verifies credentials. It is safe for concurrent use.
type Authenticator struct {
	// Each is nil unless configured, and at most one of the first two is set.
	stored  *storedKeys
	service *service
	tokens  *tokens

	client                   *http.Client
	keysOutage, issuerOutage *outage
}

// New returns an Authenticator for the Keys and OAuth of cfg, which must be
// resolved and have its defaults. redisKeys is needed only for keys in Redis.
// New reads the key file, if there is one, and contacts nobody.
func New(cfg *config.Gateway, redisKeys Store, log *zap.Logger) (*Authenticator, error) {
	a := &Authenticator{
		client:       newClient(),
		keysOutage:   &outage{log: log, subject: "API keys"},
		issuerOutage: &outage{log: log, subject: "the OAuth issuer's keys"},
	}
	tokenCache := maxTokenCache
	if keys := cfg.Keys; keys != nil {
		cache := time.Duration(*keys.Cache)
		tokenCache = min(tokenCache, cache)
		switch keys.Source {
		case config.KeysFile:
			file, err := OpenFile(keys.File)
			if err != nil {
				return nil, config.Wrap("keys", err)
			}
			a.stored = newStoredKeys(file, cache, a.keysOutage)
		case config.KeysRedis:
			a.stored = newStoredKeys(redisKeys, cache, a.keysOutage)
		case config.KeysService:
			a.service = newService(keys.URL, cache, a.client, a.keysOutage)
		}
	}
	if oauth := cfg.OAuth; oauth != nil && !oauth.Upstream {
		a.tokens = newTokens(oauth, tokenCache, a.client, a.issuerOutage)
	}
	return a, nil
}

// Verify returns the owner of a key or token. A token's audience must name
// resource, so none passes if that is empty. The error matches exactly one of
// [ErrInvalid], [ErrExpired], [ErrSuspended], [ErrScope], [ErrUnverifiable]
// and [ErrStranger]. A cached verdict costs no allocation.
func (a *Authenticator) Verify(ctx context.Context, credential, resource string) (*Identity, error) {
	return a.verify(ctx, credential, resource, time.Now())
}

func (a *Authenticator) verify(ctx context.Context, credential, resource string, now time.Time) (*Identity, error) {
	switch {
	case credential == "" || len(credential) > maxCredential:
		return nil, ErrInvalid
	case a.isToken(credential):
		return a.tokens.verify(ctx, credential, resource, now)
	case a.stored != nil:
		return a.stored.verify(ctx, credential, now)
	case a.service != nil:
		return a.service.verify(ctx, credential, now)
	}
	return nil, ErrInvalid
}

// isToken reports whether a credential is for the issuer's keys to judge.
func (a *Authenticator) isToken(credential string) bool {
	switch {
	case a.tokens == nil:
		return false
	case a.stored != nil:
		return looksLikeJWT(credential)
	case a.service != nil:
		// The service's keys may be JWTs too, so only the issuer tells them
		// apart. The caches spare a regular caller the decoding.
		return a.tokens.admitted.has(credential) ||
			!a.service.admitted.has(credential) && a.tokens.claimsIssuer(credential)
	}
	return true
}

// Ask puts a key to the accounts service, after [Authenticator.Verify] has
// returned [ErrStranger] for it.
func (a *Authenticator) Ask(ctx context.Context, credential string) (*Identity, error) {
	if a.service == nil {
		return nil, ErrInvalid
	}
	return a.service.ask(ctx, credential, time.Now())
}

// Close drops idle connections and stops reporting outages. Verify goes on
// working, for the requests that outlive a reload.
func (a *Authenticator) Close() {
	a.keysOutage.mute()
	a.issuerOutage.mute()
	a.client.CloseIdleConnections()
}
