package clients

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

func TestGoClientCallsWithAKey(t *testing.T) {
	forEach(t, goClients, func(t *testing.T, k kind) {
		g := startGateway(t, startFixture(t, k.revision), "keys file "+filepath.Join(t.TempDir(), "keys"))
		key := g.Run(t, "mcp", "key", "create", "--account", "user-1")
		bearing := func(key string) *mcp.StreamableClientTransport {
			return editing(g.URL, func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+key) })
		}

		wantServed(t, connectGo(t, k.revision, bearing(key)))
		if _, err := dialGo(t, k.revision, bearing(key+"x")); err == nil || !strings.Contains(err.Error(), "Send a valid API key") {
			t.Errorf("a wrong key gave %v, want to be told how to send one", err)
		}
	})
}

func TestGoClientSignsInWithOAuth(t *testing.T) {
	forEach(t, goClients, func(t *testing.T, k kind) {
		g := startGateway(t, startFixture(t, k.revision), "oauth "+testbed.StartIssuer(t).URL+" { scopes read write }")
		wantServed(t, connectGo(t, k.revision, &mcp.StreamableClientTransport{Endpoint: g.URL, OAuthHandler: testbed.SignIn(t)}))
	})
}

// A client that holds a faulty token must be refused with a challenge that it
// can follow to a sound one.
func TestGoClientRecoversFromFaultyTokens(t *testing.T) {
	forEach(t, goClients, func(t *testing.T, k kind) {
		issuer := testbed.StartIssuer(t)
		g := startGateway(t, startFixture(t, k.revision), "oauth "+issuer.URL+" { scopes read write }")
		sound := issuer.Claims(g.URL, "read", "write")
		signedWith := func(change func(*testbed.Claims)) string {
			claims := sound
			change(&claims)
			return issuer.Sign(claims)
		}
		metadata := "http://" + g.Address + "/.well-known/oauth-protected-resource/mcp"
		invalid := challenge{http.StatusUnauthorized, "invalid_token", "read write", metadata}

		for name, test := range map[string]struct {
			token string
			want  challenge
		}{
			"sound":            {issuer.Sign(sound), challenge{}},
			"wrong audience":   {signedWith(func(c *testbed.Claims) { c.Audience = jwt.Audience{g.URL + "/other"} }), invalid},
			"wrong issuer":     {signedWith(func(c *testbed.Claims) { c.Issuer += "/other" }), invalid},
			"expired":          {signedWith(func(c *testbed.Claims) { c.Expiry = jwt.NewNumericDate(time.Now().Add(-time.Hour)) }), invalid},
			"unsigned":         {issuer.Unsigned(sound), invalid},
			"too little scope": {issuer.Token(g.URL, "read"), challenge{http.StatusForbidden, "insufficient_scope", "read write", metadata}},
		} {
			t.Run(name, func(t *testing.T) {
				holder := &tokenHolder{OAuthHandler: testbed.SignIn(t), token: test.token}
				wantServed(t, connectGo(t, k.revision, &mcp.StreamableClientTransport{Endpoint: g.URL, OAuthHandler: holder}))
				if holder.met != test.want {
					t.Errorf("the client met %+v, want %+v", holder.met, test.want)
				}
			})
		}
	})
}

// challenge is a refusal, as the SDK reads it.
type challenge struct {
	status                int
	code, scope, metadata string
}

// tokenHolder offers its token until that is refused, and then signs in.
type tokenHolder struct {
	auth.OAuthHandler
	token string
	met   challenge
}

func (h *tokenHolder) TokenSource(ctx context.Context) (oauth2.TokenSource, error) {
	if h.met == (challenge{}) {
		return oauth2.StaticTokenSource(&oauth2.Token{AccessToken: h.token}), nil
	}
	return h.OAuthHandler.TokenSource(ctx)
}

func (h *tokenHolder) Authorize(ctx context.Context, r *http.Request, refusal *http.Response) error {
	challenges, err := oauthex.ParseWWWAuthenticate(refusal.Header.Values("WWW-Authenticate"))
	if err != nil || len(challenges) != 1 || challenges[0].Scheme != "bearer" {
		return errors.New("the refusal lacks its one Bearer challenge")
	}
	params := challenges[0].Params
	h.met = challenge{refusal.StatusCode, params["error"], params["scope"], params["resource_metadata"]}
	return h.OAuthHandler.Authorize(ctx, r, refusal)
}

func TestGoClientSignsInAtTheUpstream(t *testing.T) {
	forEach(t, goClients, func(t *testing.T, k kind) {
		g := testbed.NewGateway(t)
		g.WriteSite(t, testbed.Directive(startOwnOAuth(t, "http://"+g.Address), "oauth upstream"))
		g.Restart(t)

		c := connectGo(t, k.revision, &mcp.StreamableClientTransport{Endpoint: g.URL, OAuthHandler: testbed.SignIn(t)})
		wantResult(t, c.call("echo", `{"text":"signed in"}`), "signed in")
	})
}

// startOwnOAuth returns the URL of a server that is its own authorization
// server. It names only its public origin, so each step crosses the gateway.
func startOwnOAuth(t *testing.T, origin string) string {
	const metadataPath = "/.well-known/oauth-protected-resource/mcp"
	issuer := testbed.StartIssuer(t)
	private, _ := url.Parse(issuer.URL) // httptest wrote it
	issuer.URL = origin

	verify := func(_ context.Context, token string, _ *http.Request) (*auth.TokenInfo, error) {
		if _, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.ES256}); err != nil {
			return nil, auth.ErrInvalidToken
		}
		return &auth.TokenInfo{Expiration: time.Now().Add(time.Hour)}, nil
	}
	protect := auth.RequireBearerToken(verify, &auth.RequireBearerTokenOptions{ResourceMetadataURL: origin + metadataPath})

	mux := http.NewServeMux()
	mux.Handle("/mcp", protect(stateless(newEchoServer("echo"))))
	mux.Handle(metadataPath, auth.ProtectedResourceMetadataHandler(
		&oauthex.ProtectedResourceMetadata{Resource: origin + "/mcp", AuthorizationServers: []string{origin}}))
	mux.Handle("/", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(private)
		r.Out.Host = r.In.Header.Get("X-Forwarded-Host")
	}})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}
