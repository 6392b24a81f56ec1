package auth

import (
	"context"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/go-json-experiment/json"

	"github.com/mcpgate/mcpgate/config"
)

const (
	// maxTokenCache is how long a token goes without a check of its signature.
	maxTokenCache = time.Minute
	// clockSkew is how far the issuer's clock may be ahead. Expiry gets no such
	// leeway, since a client can always fetch another token.
	clockSkew = 30 * time.Second
)

// algorithms leaves out none and HMAC, with which a published key could sign.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512,
	jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// tokens verifies the JWT access tokens of one issuer.
type tokens struct {
	issuer   *issuer
	scopes   []string
	cache    time.Duration
	admitted verdicts
}

func newTokens(cfg *config.OAuth, cache time.Duration, client *http.Client, outage *outage) *tokens {
	return &tokens{
		issuer:   newIssuer(cfg.Issuer, client, outage),
		scopes:   cfg.Scopes,
		cache:    cache,
		admitted: newVerdicts(admittedBytes, maxTokenCache),
	}
}

func (t *tokens) verify(ctx context.Context, token, resource string, now time.Time) (*Identity, error) {
	if v := t.admitted.get(token); v.fresh(now) {
		return v.admitTo(resource, now)
	}
	c, err := t.signedClaims(ctx, token, now)
	if err != nil {
		return nil, err
	}
	v := &verdict{staleAt: now.Add(t.cache), expires: c.Expiry.Time(), audiences: c.Audience}
	switch {
	case c.Expiry == nil:
		return nil, errNoExpiry
	case c.Subject == "":
		return nil, errNoSubject
	case c.NotBefore.Time().After(now.Add(clockSkew)):
		return nil, errNotYet
	case c.grants(t.scopes):
		v.identity = tokenIdentity(t.issuer.url, c.Subject)
	default:
		v.refusal = ErrScope
	}
	identity, err := v.admitTo(resource, now)
	if err == nil {
		t.admitted.put(token, v)
	}
	return identity, err
}

// admitTo makes the checks of a token that differ from one request to the next.
func (v *verdict) admitTo(resource string, now time.Time) (*Identity, error) {
	switch {
	case !now.Before(v.expires):
		return nil, errTokenExpired
	case !slices.ContainsFunc(v.audiences, func(audience string) bool { return sameResource(audience, resource) }):
		return nil, errAudience
	}
	return v.identity, v.refusal
}

// signedClaims returns the claims of a token that the issuer has signed.
func (t *tokens) signedClaims(ctx context.Context, token string, now time.Time) (*claims, error) {
	signed, err := jose.ParseSignedCompact(token, algorithms)
	if err != nil {
		return nil, errMalformed
	}
	var c claims
	if json.Unmarshal(signed.UnsafePayloadWithoutVerification(), &c) != nil {
		return nil, errMalformed
	}
	// Checked first, so that a stranger's token never causes a fetch.
	if !t.issuer.is(c.Issuer) {
		return nil, errIssuer
	}
	if err := t.issuer.verify(ctx, signed, now); err != nil {
		return nil, err
	}
	return &c, nil
}

// claimsIssuer reports whether a credential says that it is from the issuer,
// whether or not it is well formed and true.
func (t *tokens) claimsIssuer(credential string) bool {
	if !looksLikeJWT(credential) {
		return false
	}
	var c struct {
		Issuer string `json:"iss"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(strings.Split(credential, ".")[1])
	return err == nil && json.Unmarshal(payload, &c) == nil && t.issuer.is(c.Issuer)
}

func looksLikeJWT(credential string) bool { return strings.Count(credential, ".") == 2 }

// sameResource compares URLs but for a trailing slash and the letter case of
// scheme and host. An empty resource is the same as nothing.
func sameResource(audience, resource string) bool {
	audience, resource = strings.TrimSuffix(audience, "/"), strings.TrimSuffix(resource, "/")
	if resource == "" || len(audience) != len(resource) {
		return false
	}
	_, afterScheme, _ := strings.Cut(resource, "://")
	_, path, _ := strings.Cut(afterScheme, "/")
	origin := len(resource) - len(path)
	return audience[origin:] == path && strings.EqualFold(audience[:origin], resource[:origin])
}

// claims are those of RFC 9068, and the scp that some issuers use for scope.
type claims struct {
	Issuer    string           `json:"iss"`
	Subject   string           `json:"sub"`
	Audience  jwt.Audience     `json:"aud"`
	Expiry    *jwt.NumericDate `json:"exp"`
	NotBefore *jwt.NumericDate `json:"nbf"`
	Scope     scopeList        `json:"scope"`
	Scp       scopeList        `json:"scp"`
}

func (c *claims) grants(scopes []string) bool {
	for _, scope := range scopes {
		if !slices.Contains(c.Scope, scope) && !slices.Contains(c.Scp, scope) {
			return false
		}
	}
	return true
}

// scopeList is a JSON array of scopes, or one string with spaces between them.
type scopeList []string

func (s *scopeList) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		return json.Unmarshal(data, (*[]string)(s))
	}
	*s = strings.Split(text, " ")
	return nil
}
