package auth

import (
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/integration/testbed"
)

func TestDiscovery(t *testing.T) {
	for _, c := range [][2]string{
		{"", "/.well-known/openid-configuration"},
		{"/", "/.well-known/oauth-authorization-server"},
		{"/realms/a", "/.well-known/oauth-authorization-server/realms/a"},
		{"/realms/a", "/.well-known/openid-configuration/realms/a"},
		{"/realms/a/", "/realms/a/.well-known/openid-configuration"},
	} {
		t.Run(c[1], func(t *testing.T) {
			issuer := testbed.StartIssuerAt(t, c[0], c[1])
			start(t, nil, &config.OAuth{Issuer: strings.TrimSuffix(issuer.URL, "/")}).admits(issuer.Token(resource))
		})
	}
}

func TestMetadataOfAnotherIssuerIsNotUsed(t *testing.T) {
	issuer := testbed.StartIssuerAt(t, "/other", "/.well-known/openid-configuration")
	claims := issuer.Claims(resource)
	claims.Issuer = strings.TrimSuffix(issuer.URL, "/other")
	i := start(t, nil, &config.OAuth{Issuer: claims.Issuer})
	i.refuses(issuer.Sign(claims), ErrUnverifiable)
	if log := i.logged(1); !strings.Contains(log, issuer.URL) {
		t.Errorf("logged %s", log)
	}
}

func TestOnlyPublicSigningKeysOfASetAreUsed(t *testing.T) {
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	shared := []byte(strings.Repeat("s", 32))
	set := []string{`{"kty":"from the future"}`}
	for _, key := range []jose.JSONWebKey{
		{KeyID: "shared", Key: shared},
		{KeyID: "encrypts", Key: &private.PublicKey, Use: "enc"},
		{KeyID: "signs", Key: &private.PublicKey, Algorithm: "RS256"},
	} {
		text, err := key.MarshalJSON()
		must(t, err)
		set = append(set, string(text))
	}
	// One document serves as both metadata and key set.
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"issuer":"http://%s","jwks_uri":"http://%[1]s/keys","keys":[%s]}`, r.Host, strings.Join(set, ","))
	}))
	defer issuer.Close()
	sign := func(algorithm jose.SignatureAlgorithm, key jose.JSONWebKey) string {
		signer, err := jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, nil)
		must(t, err)
		signed, err := signer.Sign(fmt.Appendf(nil, `{"iss":%q,"sub":"user-1","aud":%q,"exp":9e9,"scp":"a b"}`, issuer.URL, resource))
		must(t, err)
		token, err := signed.CompactSerialize()
		must(t, err)
		return token
	}

	i := start(t, nil, &config.OAuth{Issuer: issuer.URL, Scopes: []string{"b"}})
	i.admits(sign(jose.RS256, jose.JSONWebKey{KeyID: "signs", Key: private}))
	i.admits(sign(jose.RS256, jose.JSONWebKey{Key: private}))
	i.refuses(sign(jose.PS256, jose.JSONWebKey{KeyID: "signs", Key: private}), ErrInvalid)
	i.refuses(sign(jose.RS256, jose.JSONWebKey{KeyID: "encrypts", Key: private}), ErrInvalid)
	i.refuses(sign(jose.HS256, jose.JSONWebKey{KeyID: "shared", Key: shared}), ErrInvalid)
}

func TestRotation(t *testing.T) {
	issuer := testbed.StartIssuer(t)
	i := start(t, nil, &config.OAuth{Issuer: issuer.URL})
	old := issuer.Token(resource)
	i.admits(old)
	issuer.Rotate()
	i.admits(issuer.Token(resource))

	issuer.WithdrawOldKeys()
	i.after(refreshKeysAfter).admits(old)
	testbed.Eventually(t, 10*time.Second, "the keys are refreshed", func() bool { return len(i.tokens.issuer.latest.Load().keys) == 1 })
	i.after(maxTokenCache).refuses(old, ErrInvalid)
}

func TestUnknownKeysDoNotHammerTheIssuer(t *testing.T) {
	issuer := testbed.StartIssuer(t)
	i := start(t, nil, &config.OAuth{Issuer: issuer.URL})
	for n := range 50 {
		i.refuses(issuer.Forge(issuer.Claims(resource), strconv.Itoa(n)), ErrInvalid)
	}
	i.admits(issuer.Token(resource))
	if fetches := issuer.KeyFetches.Load(); fetches != fetchBurst {
		t.Errorf("the keys were fetched %d times", fetches)
	}
	issuer.Rotate()
	i.after(fetchEvery).admits(issuer.Token(resource))
}

func TestAnUnreachableIssuer(t *testing.T) {
	issuer := testbed.StartIssuer(t)
	issuer.Down.Store(true)
	i := start(t, nil, &config.OAuth{Issuer: issuer.URL})
	if issuer.Requests.Load() != 0 {
		t.Error("the issuer was contacted at load")
	}
	claims := issuer.Claims(resource)
	*claims.Expiry += 24 * 60 * 60
	token := issuer.Sign(claims)
	for range 2 * fetchBurst {
		i.refuses(token, ErrUnverifiable)
	}
	i.logged(1)

	issuer.Down.Store(false)
	i.after(fetchEvery).admits(token)

	// The keys in hand go on serving, for a time.
	issuer.Down.Store(true)
	i.after(maxTokenCache).admits(token)
	i.refuses(issuer.Forge(claims, ""), ErrInvalid)
	i.refuses(issuer.Forge(claims, "perhaps new"), ErrUnverifiable)
	i.after(trustKeysFor).refuses(token, ErrUnverifiable)
}
