package testbed

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
)

// Issuer is a small OAuth authorization server, at which "user-1" consents to
// everything at once.
type Issuer struct {
	URL string
	// Down makes every route answer 503.
	Down atomic.Bool
	// Requests counts all that arrive, and KeyFetches those answered with keys.
	Requests, KeyFetches atomic.Int64

	t  T
	mu sync.Mutex
	// keys are published, and the last one signs.
	keys []jose.JSONWebKey
	// redirects are by client id, and grants are authorize queries by code.
	redirects map[string][]string
	grants    map[string]url.Values
}

// StartIssuer starts an issuer with RFC 8414 metadata.
func StartIssuer(t T) *Issuer {
	t.Helper()
	return StartIssuerAt(t, "", "/.well-known/oauth-authorization-server")
}

// StartIssuerAt starts an issuer whose URL ends in path, and whose metadata is
// only at metadataPath.
func StartIssuerAt(t T, path, metadataPath string) *Issuer {
	t.Helper()
	i := &Issuer{t: t, redirects: map[string][]string{}, grants: map[string]url.Values{}}
	i.Rotate()
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+metadataPath, i.serveMetadata)
	mux.HandleFunc("GET /jwks", i.serveKeys)
	mux.HandleFunc("POST /register", i.register)
	mux.HandleFunc("GET /authorize", i.authorize)
	mux.HandleFunc("POST /token", i.exchange)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		i.Requests.Add(1)
		if i.Down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		i.mu.Lock()
		defer i.mu.Unlock()
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	i.URL = server.URL + path
	return i
}

// Rotate publishes a new key beside the old ones, and signs with it from now on.
func (i *Issuer) Rotate() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.keys = append(i.keys, i.newKey(rand.Text()))
}

// WithdrawOldKeys publishes only the key that signs.
func (i *Issuer) WithdrawOldKeys() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.keys = i.keys[len(i.keys)-1:]
}

// Claims are the content of a token. Change one to make a faulty token.
type Claims struct {
	jwt.Claims
	Scope string   `json:"scope,omitempty"`
	Scp   []string `json:"scp,omitempty"`
}

// Claims returns sound claims for that user, which last an hour.
func (i *Issuer) Claims(resource string, scopes ...string) Claims {
	return Claims{Scope: strings.Join(scopes, " "), Claims: jwt.Claims{
		Issuer: i.URL, Subject: "user-1", Audience: jwt.Audience{resource},
		Expiry: jwt.NewNumericDate(time.Now().Add(time.Hour)), ID: rand.Text(),
	}}
}

// Token returns a sound token.
func (i *Issuer) Token(resource string, scopes ...string) string {
	return i.Sign(i.Claims(resource, scopes...))
}

// Sign returns claims as a token signed by the issuer.
func (i *Issuer) Sign(claims Claims) string { return i.sign(i.signingKey(), claims) }

// Forge signs claims with a key that was never published. It names keyID, or
// if that is empty, the issuer's real key.
func (i *Issuer) Forge(claims Claims, keyID string) string {
	return i.sign(i.newKey(cmp.Or(keyID, i.signingKey().KeyID)), claims)
}

// Unsigned returns claims as a token with the algorithm "none".
func (i *Issuer) Unsigned(claims Claims) string {
	payload := strings.Split(i.Sign(claims), ".")[1]
	return base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + payload + "."
}

func (i *Issuer) signingKey() jose.JSONWebKey {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.keys[len(i.keys)-1]
}

func (i *Issuer) newKey(id string) jose.JSONWebKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		i.t.Fatalf("%v", err)
	}
	return jose.JSONWebKey{Key: key, KeyID: id, Algorithm: string(jose.ES256), Use: "sig"}
}

func (i *Issuer) sign(key jose.JSONWebKey, claims Claims) string {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, new(jose.SignerOptions).WithType("at+jwt"))
	if err != nil {
		i.t.Fatalf("%v", err)
	}
	token, err := jwt.Signed(signer).Claims(claims).Serialize()
	if err != nil {
		i.t.Fatalf("%v", err)
	}
	return token
}

func (i *Issuer) serveMetadata(w http.ResponseWriter, r *http.Request) {
	origin := "http://" + r.Host
	issuerReply(w, http.StatusOK, oauthex.AuthServerMeta{
		Issuer:                            i.URL,
		JWKSURI:                           origin + "/jwks",
		RegistrationEndpoint:              origin + "/register",
		AuthorizationEndpoint:             origin + "/authorize",
		TokenEndpoint:                     origin + "/token",
		ResponseTypesSupported:            []string{"code"},
		CodeChallengeMethodsSupported:     []string{"S256"},
		TokenEndpointAuthMethodsSupported: []string{"none"},
	})
}

func (i *Issuer) serveKeys(w http.ResponseWriter, _ *http.Request) {
	i.KeyFetches.Add(1)
	var set jose.JSONWebKeySet
	for _, key := range i.keys {
		set.Keys = append(set.Keys, key.Public())
	}
	issuerReply(w, http.StatusOK, set)
}

func (i *Issuer) register(w http.ResponseWriter, r *http.Request) {
	registration := &oauthex.ClientRegistrationResponse{ClientID: rand.Text()}
	if json.NewDecoder(r.Body).Decode(&registration.ClientRegistrationMetadata) != nil {
		issuerRefusal(w, "invalid_client_metadata")
		return
	}
	registration.TokenEndpointAuthMethod = "none"
	i.redirects[registration.ClientID] = registration.RedirectURIs
	issuerReply(w, http.StatusCreated, registration)
}

func (i *Issuer) authorize(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	redirect := query.Get("redirect_uri")
	if !slices.Contains(i.redirects[query.Get("client_id")], redirect) || query.Get("code_challenge_method") != "S256" {
		issuerRefusal(w, "invalid_request")
		return
	}
	code := rand.Text()
	i.grants[code] = query
	http.Redirect(w, r, redirect+"?"+url.Values{"code": {code}, "state": {query.Get("state")}}.Encode(), http.StatusFound)
}

func (i *Issuer) exchange(w http.ResponseWriter, r *http.Request) {
	grant := i.grants[r.FormValue("code")]
	delete(i.grants, r.FormValue("code"))
	if oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != grant.Get("code_challenge") {
		issuerRefusal(w, "invalid_grant")
		return
	}
	token := i.sign(i.keys[len(i.keys)-1], i.Claims(grant.Get("resource"), grant.Get("scope")))
	issuerReply(w, http.StatusOK, oauth2.Token{AccessToken: token, TokenType: "Bearer", ExpiresIn: 3600})
}

func issuerRefusal(w http.ResponseWriter, code string) {
	issuerReply(w, http.StatusBadRequest, struct {
		Error string `json:"error"`
	}{code})
}

func issuerReply[Body any](w http.ResponseWriter, status int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// SignIn returns an OAuthHandler for the official SDK's client. It registers
// with whichever issuer the server names, and plays the browser's part.
func SignIn(t T) *auth.AuthorizationCodeHandler {
	t.Helper()
	handler, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{
			// Never called: the code is read from the redirect.
			Metadata: &oauthex.ClientRegistrationMetadata{RedirectURIs: []string{"http://127.0.0.1/callback"}},
		},
		AuthorizationCodeFetcher: func(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			response, err := client.Get(args.URL)
			if err != nil {
				return nil, err
			}
			defer response.Body.Close()
			callback, err := response.Location()
			if err != nil {
				return nil, err
			}
			return &auth.AuthorizationResult{Code: callback.Query().Get("code"), State: callback.Query().Get("state")}, nil
		},
	})
	if err != nil {
		t.Fatalf("%v", err)
	}
	return handler
}
