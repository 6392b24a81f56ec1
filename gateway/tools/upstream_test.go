package tools

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.uber.org/zap"

	"github.com/mcpgate/mcpgate/config"
)

// mock is a crude legacy server, and its own transport, so that it works under
// synctest's clock. It lists whatever text it is given.
type mock struct {
	mu      sync.Mutex
	list    func(cursor string) string
	trouble http.HandlerFunc // if set, it answers every request
	lists   int
	visits  int
}

func newMock(tools ...string) *mock {
	m := &mock{}
	m.offer(tools...)
	return m
}

func listOf(tools ...string) string { return `{"tools":[` + strings.Join(tools, ",") + `]}` }

func (m *mock) offer(tools ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.list = func(string) string { return listOf(tools...) }
}

func (m *mock) misbehave(trouble http.HandlerFunc) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.trouble = trouble
}

func (m *mock) counts() (lists, visits int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.lists, m.visits
}

func down(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }
func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func (m *mock) RoundTrip(r *http.Request) (*http.Response, error) {
	m.mu.Lock()
	m.visits++
	serve := m.trouble
	m.mu.Unlock()
	if serve == nil {
		serve = m.serve
	}
	w := httptest.NewRecorder()
	serve(w, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return w.Result(), nil
}

func (m *mock) serve(w http.ResponseWriter, r *http.Request) {
	var request struct {
		ID     jsontext.Value `json:"id"`
		Method string         `json:"method"`
		Params struct {
			Cursor string `json:"cursor"`
		} `json:"params"`
	}
	body, _ := io.ReadAll(cmp.Or(r.Body, io.NopCloser(&bytes.Buffer{})))
	if json.Unmarshal(body, &request) != nil || request.ID == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	answer := `"error":{"code":-32601,"message":"no such method"}`
	switch request.Method {
	case "initialize":
		answer = `"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"mock","version":"1"}}`
	case "tools/list":
		m.lists++
		answer = `"result":` + m.list(request.Params.Cursor)
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, request.ID, answer)
}

func newPolicy(t testing.TB, cfg config.Tools, transport http.RoundTripper) *Policy {
	t.Helper()
	p, err := New(cfg, transport, func() {}, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

// locked writes a lock file of what the upstream lists now.
func locked(t testing.TB, transport http.RoundTripper) config.Tools {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tools.lock")
	if err := fetchLock(t, transport).Write(path); err != nil {
		t.Fatal(err)
	}
	return config.Tools{Lock: path}
}

func fetchLock(t testing.TB, transport http.RoundTripper) *Lock {
	t.Helper()
	lock, err := FetchLock(t.Context(), transport)
	if err != nil {
		t.Fatal(err)
	}
	return lock
}

// search is a tool whose limit may be at most most.
func search(most int) string {
	return fmt.Sprintf(`{"name":"search","inputSchema":{"type":"object","properties":{"limit":{"maximum":%d,"x-mcp-header":"Limit"}}}}`, most)
}

// callSearch calls search with a limit of 50.
func callSearch(t testing.TB, p *Policy) error {
	return p.CheckCall(t.Context(), "search", []byte(`{"limit":50}`), "")
}
