package auth

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"
	sdkauth "github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/integration/testbed"
)

func TestClaims(t *testing.T) {
	issuer := testbed.StartIssuer(t)
	in := func(d time.Duration) *jwt.NumericDate { return jwt.NewNumericDate(time.Now().Add(d)) }
	for name, c := range map[string]struct {
		change func(*testbed.Claims)
		want   error
	}{
		"sound":              {func(*testbed.Claims) {}, nil},
		"scp":                {func(c *testbed.Claims) { c.Scope, c.Scp = "", []string{"write", "read"} }, nil},
		"several audiences":  {func(c *testbed.Claims) { c.Audience = jwt.Audience{"other", resource} }, nil},
		"audience respelled": {func(c *testbed.Claims) { c.Audience[0] = "HTTPS://MCP.example.com/mcp/" }, nil},
		"clock a bit ahead":  {func(c *testbed.Claims) { c.NotBefore = in(10 * time.Second) }, nil},
		"path respelled":     {func(c *testbed.Claims) { c.Audience[0] = "https://mcp.example.com/MCP" }, errAudience},
		"origin alone":       {func(c *testbed.Claims) { c.Audience[0] = "https://mcp.example.com" }, errAudience},
		"other host":         {func(c *testbed.Claims) { c.Audience[0] = "https://mcp.example.org/mcp" }, errAudience},
		"no audience":        {func(c *testbed.Claims) { c.Audience = nil }, errAudience},
		"other issuer":       {func(c *testbed.Claims) { c.Issuer += "/tenant" }, errIssuer},
		"expired":            {func(c *testbed.Claims) { c.Expiry = in(-time.Minute) }, ErrExpired},
		"no expiry":          {func(c *testbed.Claims) { c.Expiry = nil }, errNoExpiry},
		"not yet":            {func(c *testbed.Claims) { c.NotBefore = in(10 * time.Minute) }, errNotYet},
		"no subject":         {func(c *testbed.Claims) { c.Subject = "" }, errNoSubject},
		"too little scope":   {func(c *testbed.Claims) { c.Scope = "read writer" }, ErrScope},
	} {
		t.Run(name, func(t *testing.T) {
			i := start(t, nil, &config.OAuth{Issuer: issuer.URL, Scopes: []string{"read", "write"}})
			claims := issuer.Claims(resource, "read", "more", "write")
			c.change(&claims)
			if c.want != nil {
				i.refuses(issuer.Sign(claims), c.want)
			} else if identity := i.admits(issuer.Sign(claims)); *identity != *tokenIdentity(issuer.URL, "user-1") {
				t.Errorf("got %+v", identity)
			}
		})
	}
}

func TestOnlyTheIssuersSignatureCounts(t *testing.T) {
	issuer := testbed.StartIssuer(t)
	i := start(t, nil, &config.OAuth{Issuer: issuer.URL})
	claims := issuer.Claims(resource)
	i.refuses(issuer.Unsigned(claims), errMalformed)
	i.refuses("not.a.token", errMalformed)
	i.refuses(NewSecret(), errMalformed)
	i.refuses(issuer.Forge(claims, ""), errSignature)
	i.refuses(issuer.Forge(claims, "unknown"), errSignature)
}

func TestACachedTokenIsStillHeldToAudienceAndExpiry(t *testing.T) {
	issuer := testbed.StartIssuer(t)
	i := start(t, nil, &config.OAuth{Issuer: issuer.URL})
	claims := issuer.Claims(resource)
	claims.Audience = append(claims.Audience, "", "/")
	token := issuer.Sign(claims)
	i.now = claims.Expiry.Time().Add(-1)
	i.admits(token)
	for _, other := range []string{"", "https://other.example.com/mcp"} {
		if _, err := i.verify(t.Context(), token, other, i.now); !errors.Is(err, ErrInvalid) || Explain(err) != "the token is for another audience" {
			t.Errorf("for %q got %v", other, err)
		}
	}
	i.after(1).refuses(token, ErrExpired)
}

func TestKeysBesideTokens(t *testing.T) {
	issuer, other := testbed.StartIssuer(t), testbed.StartIssuer(t)
	oauth := &config.OAuth{Issuer: issuer.URL}

	stored := start(t, fileKeys(t), oauth)
	stored.admits(stored.create())
	stored.admits(issuer.Token(resource))
	stored.refuses(other.Token(resource), errIssuer)
	stored.refuses("wrong", errUnknownKey)

	service := startAccounts(t)
	i := start(t, service.keys(), oauth)
	for n, key := range []string{"plain", "with.two.dots", other.Token(resource)} {
		service.answer(key, 200, `{"id":`+strconv.Itoa(n)+`}`)
		if *i.asks(key, nil) != *i.admits(key) {
			t.Errorf("the cache changed the owner of %s", key)
		}
	}
	// The issuer's tokens, sound or not, are never for the service.
	i.admits(issuer.Token(resource))
	i.refuses(issuer.Token("other"), errAudience)
	i.refuses(issuer.Unsigned(issuer.Claims(resource)), errMalformed)
	service.wasCalled(t, 3)
}

func TestTheTokenOfAnSDKSignInIsAdmitted(t *testing.T) {
	issuer := testbed.StartIssuer(t)
	i := start(t, nil, &config.OAuth{Issuer: issuer.URL, Scopes: []string{"read"}})
	mux := http.NewServeMux()
	site := httptest.NewServer(mux)
	defer site.Close()
	endpoint := site.URL + "/mcp"
	mux.Handle("/.well-known/oauth-protected-resource/mcp", sdkauth.ProtectedResourceMetadataHandler(&oauthex.ProtectedResourceMetadata{
		Resource: endpoint, AuthorizationServers: []string{issuer.URL}, ScopesSupported: []string{"read"},
	}))
	server := mcp.NewServer(&mcp.Implementation{Name: "server"}, nil)
	serve := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		if _, err := i.Verify(r.Context(), token, endpoint); err != nil {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		serve.ServeHTTP(w, r)
	})

	transport := &mcp.StreamableClientTransport{Endpoint: endpoint, OAuthHandler: testbed.SignIn(t)}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "client"}, nil).Connect(t.Context(), transport, nil)
	must(t, err)
	must(t, session.Close())
}
