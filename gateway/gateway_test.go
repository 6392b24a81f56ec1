package gateway

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/integration/testbed"
)

// BenchmarkCall shows the allocations of one call, without Caddy's and the
// server's. The benchmark under integration measures the whole.
func BenchmarkCall(b *testing.B) {
	const result = `{"jsonrpc":"2.0","id":7,"result":{"content":[{"type":"text","text":"ok"}]}}`
	event := testbed.Event(result)
	for name, reply := range map[string]string{
		"JSON":   fmt.Sprintf("Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", len(result), result),
		"events": fmt.Sprintf("Content-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", len(event), event),
	} {
		b.Run(name, func(b *testing.B) {
			g, call := benchmarkGateway(b, "HTTP/1.1 200 OK\r\n"+reply), testbed.Call("search", `"query":"the quick brown fox"`)
			body := strings.NewReader(call)
			r := httptest.NewRequestWithContext(b.Context(), http.MethodPost, "http://localhost/mcp", body)
			r.Header = http.Header{"Content-Type": {typeJSON}, "Accept": {acceptBoth}}
			w := &lastReply{header: http.Header{}}
			b.ReportAllocs()
			for b.Loop() {
				body.Reset(call)
				clear(w.header)
				if g.ServeHTTP(w, r); !bytes.Contains(w.body, []byte(`"ok"`)) {
					b.Fatalf("got %s", w.body)
				}
			}
		})
	}
}

func benchmarkGateway(b *testing.B, reply string) *Gateway {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = listener.Close() })
	go func() {
		conn, err := listener.Accept()
		for request, answer := make([]byte, 4096), []byte(reply); err == nil; {
			if _, err = conn.Read(request); err == nil {
				_, err = conn.Write(answer)
			}
		}
	}()

	state, err := NewState(filepath.Join(b.TempDir(), "switch.json"), func() bool { return true })
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(state.Close)
	ample := config.Rate{Count: config.MaxCount, Window: config.MinWindow}
	cfg := config.Gateway{
		Upstreams: []string{listener.Addr().String()},
		Burst:     config.Burst{Rate: ample}, Limits: []config.Limit{{Name: config.RequestsLimit, Rate: ample}},
	}
	peer := Peer{Address: netip.MustParseAddr("192.0.2.1")}
	g, err := New(Options{
		Config: cfg.WithDefaults(), State: state, Peer: func(*http.Request) Peer { return peer },
		Log: zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig()), zapcore.AddSync(io.Discard), zap.InfoLevel)),
	})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(g.Close)
	return g
}

type lastReply struct {
	header http.Header
	body   []byte
}

func (w *lastReply) Header() http.Header { return w.header }
func (w *lastReply) WriteHeader(int)     { w.body = w.body[:0] }

func (w *lastReply) Write(p []byte) (int, error) {
	w.body = append(w.body, p...)
	return len(p), nil
}
