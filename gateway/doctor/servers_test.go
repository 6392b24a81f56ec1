package doctor_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpgate/mcpgate/gateway/demo"
	"github.com/mcpgate/mcpgate/gateway/doctor"
)

// The servers under examination are sound ones, wrapped in one mistake.

func sound() http.Handler { return guarded(demo.Handler()) }

func legacyOnly() http.Handler {
	return guarded(serve(mcp.NewServer(&mcp.Implementation{Name: "test"}, nil), nil))
}

// mirroring has a tool that mirrors a nested argument into the named header.
func mirroring(header string) http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	input := fmt.Sprintf(`{"type":"object","properties":{"user":{"type":"object","properties":{"id":{"type":"string","x-mcp-header":%q}}}}}`, header)
	server.AddTool(&mcp.Tool{Name: "profile", InputSchema: json.RawMessage(input)}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{}, nil
	})
	return guarded(serve(server, &mcp.StreamableHTTPOptions{Stateless: true}))
}

func serve(server *mcp.Server, options *mcp.StreamableHTTPOptions) http.Handler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)
}

// guarded adds what the SDK leaves to its user: a path, and a check of Origin.
func guarded(next http.Handler) http.Handler {
	foreign := func(r *http.Request) bool {
		origin := r.Header.Get("Origin")
		return origin != "" && !strings.HasPrefix(origin, "http://localhost:")
	}
	return when(foreign, answer(http.StatusForbidden, ""), route("/mcp", next, route("/mcp/", next, http.NotFoundHandler())))
}

func when(matches func(*http.Request) bool, then, otherwise http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if matches(r) {
			then.ServeHTTP(w, r)
		} else {
			otherwise.ServeHTTP(w, r)
		}
	})
}

func route(path string, then, otherwise http.Handler) http.Handler {
	return when(func(r *http.Request) bool { return r.URL.Path == path }, then, otherwise)
}

func hasSession(r *http.Request) bool  { return r.Header.Get("Mcp-Session-Id") != "" }
func isPreflight(r *http.Request) bool { return r.Method == http.MethodOptions }
func isGet(r *http.Request) bool       { return r.Method == http.MethodGet }

func isStrangersPost(r *http.Request) bool {
	return r.Method == http.MethodPost && r.Header.Get("Authorization") == ""
}

func isMethod(method string) func(*http.Request) bool {
	return func(r *http.Request) bool {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		return bytes.Contains(body, fmt.Appendf(nil, `"method":%q`, method))
	}
}

// answer writes body, with the request's own host in place of HOST.
func answer(status int, body string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, strings.ReplaceAll(body, "HOST", r.Host))
	})
}

var silence = http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
})

func withHost(host string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Host = host
		next.ServeHTTP(w, r)
	})
}

func without(header string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del(header)
		next.ServeHTTP(w, r)
	})
}

func cors(allowed, exposed string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Add("Access-Control-Allow-Origin", "*")
		w.Header().Set("Access-Control-Allow-Headers", allowed)
		w.Header().Set("Access-Control-Expose-Headers", exposed)
		if !isPreflight(r) {
			next.ServeHTTP(w, r)
		}
	})
}

// buffered holds each reply until it is complete.
func buffered(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		held := httptest.NewRecorder()
		next.ServeHTTP(held, r)
		maps.Copy(w.Header(), held.Header())
		w.WriteHeader(held.Code)
		_, _ = held.Body.WriteTo(w)
	})
}

const (
	key          = "right"
	metadataPath = "/.well-known/oauth-protected-resource/mcp"
	ownChallenge = `Bearer resource_metadata="http://HOST` + metadataPath + `"`
)

func bearer(key string) doctor.Options {
	return doctor.Options{Header: http.Header{"Authorization": {"Bearer " + key}}}
}

func keyed(challenge string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost || r.Header.Get("Authorization") == "Bearer "+key {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", strings.ReplaceAll(challenge, "HOST", r.Host))
		w.WriteHeader(http.StatusUnauthorized)
	})
}

func withOAuth(resource, issuers string) http.Handler {
	document := fmt.Sprintf(`{"resource":%q,"authorization_servers":[%s]}`, resource, issuers)
	return route(metadataPath, answer(http.StatusOK, document), keyed(ownChallenge, sound()))
}
