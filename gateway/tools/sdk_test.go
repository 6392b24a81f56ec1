package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/zap"

	"github.com/mcpgate/mcpgate/gateway/upstream"
	"github.com/mcpgate/mcpgate/integration/testbed"
)

func addTool(server *mcp.Server, name string, most int) {
	schema := json.RawMessage(fmt.Sprintf(`{"type":"object","properties":{"limit":{"maximum":%d}}}`, most))
	server.AddTool(&mcp.Tool{Name: name, InputSchema: schema}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{}, nil
	})
}

// startServer puts search on the last of several pages.
func startServer(t *testing.T, options mcp.StreamableHTTPOptions, wrap func(http.Handler) http.Handler) (*mcp.Server, *httptest.Server, http.RoundTripper) {
	server := mcp.NewServer(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ServerOptions{PageSize: 2})
	for _, name := range []string{"a", "b", "c", "d", "search"} {
		addTool(server, name, 10)
	}
	listener := httptest.NewServer(wrap(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &options)))
	t.Cleanup(listener.Close)
	transport, err := upstream.Direct(listener.URL, "", nil)
	if err != nil {
		t.Fatal(err)
	}
	return server, listener, transport
}

func asItIs(next http.Handler) http.Handler { return next }

func refusing(refused func(*http.Request) bool) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if refused(r) {
				w.WriteHeader(http.StatusBadRequest)
				return
			}
			next.ServeHTTP(w, r)
		})
	}
}

func isModern(r *http.Request) bool { return r.Header.Get("Mcp-Protocol-Version") > lastLegacyRevision }

func TestRealServers(t *testing.T) {
	for name, c := range map[string]struct {
		options mcp.StreamableHTTPOptions
		wrap    func(http.Handler) http.Handler
		silent  bool // it has no stream to announce a change on
	}{
		"legacy with sessions": {wrap: asItIs},
		"legacy, as JSON":      {options: mcp.StreamableHTTPOptions{JSONResponse: true}, wrap: asItIs},
		"legacy, stateless":    {options: mcp.StreamableHTTPOptions{Stateless: true}, wrap: refusing(isModern), silent: true},
		"both eras":            {options: mcp.StreamableHTTPOptions{Stateless: true}, wrap: asItIs},
		"modern only":          {options: mcp.StreamableHTTPOptions{Stateless: true}, wrap: refusing(func(r *http.Request) bool { return !isModern(r) })},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, _, transport := startServer(t, c.options, c.wrap)
			cfg := locked(t, transport)
			cfg.Validate = true
			var changes atomic.Int32
			p, _ := New(cfg, transport, func() { changes.Add(1) }, zap.NewNop())
			defer p.Close()
			if err := callSearch(t, p); !errors.As(err, new(*InputError)) {
				t.Fatalf("the first call gave %v", err)
			}

			for _, most := range []int{100, 10} {
				addTool(server, "search", most)
				if c.silent {
					p.Changed()
				}
				testbed.Eventually(t, 5*time.Second, "the change is heard", func() bool {
					return errors.Is(callSearch(t, p), ErrHidden) == (most == 100) && changes.Load() > 0
				})
			}

			p.Close()
			testbed.Eventually(t, 5*time.Second, "no session is left", func() bool { return len(slices.Collect(server.Sessions())) == 0 })
		})
	}
}

func TestListeningResumesAfterItsStreamBreaks(t *testing.T) {
	for _, stateless := range []bool{false, true} {
		t.Run(fmt.Sprint("stateless ", stateless), func(t *testing.T) {
			t.Parallel()
			var streams atomic.Int32
			server, listener, transport := startServer(t, mcp.StreamableHTTPOptions{Stateless: stateless}, refusing(func(r *http.Request) bool {
				if r.Method == http.MethodGet || r.Header.Get("Mcp-Method") == "subscriptions/listen" {
					streams.Add(1)
				}
				return false
			}))
			p := newPolicy(t, validating, transport)
			testbed.Eventually(t, 5*time.Second, "a stream opens", func() bool { return callSearch(t, p) != nil && streams.Load() == 1 })
			listener.CloseClientConnections()
			addTool(server, "search", 100)
			testbed.Eventually(t, 5*time.Second, "the missed change is found", func() bool { return callSearch(t, p) == nil && streams.Load() > 1 })
		})
	}
}

func TestALockCoversWhatEachEraIsShown(t *testing.T) {
	server, _, transport := startServer(t, mcp.StreamableHTTPOptions{Stateless: true}, asItIs)
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if method != listMethod {
				return next(ctx, method, request)
			}
			title := request.GetExtra().Header.Get("Mcp-Protocol-Version")
			return &mcp.ListToolsResult{Tools: []*mcp.Tool{{Name: "a", Title: title}}}, nil
		}
	})
	if forms := fetchLock(t, transport).pins["a"].forms; len(forms) != 2 {
		t.Errorf("locked %v", forms)
	}
}
