package load

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// eachProtocol runs test with a plan for handler, over each kind of connection.
func eachProtocol(t *testing.T, test func(t *testing.T, serve func(http.HandlerFunc) Plan)) {
	for _, protocol := range []string{"plain", "TLS", "HTTP2"} {
		t.Run(protocol, func(t *testing.T) {
			test(t, func(handler http.HandlerFunc) Plan {
				server := httptest.NewUnstartedServer(handler)
				t.Cleanup(server.Close)
				plan := Plan{
					Address: server.Listener.Addr().String(), HTTP2: protocol == "HTTP2",
					Header: http.Header{"Content-Type": {"application/json"}}, Body: []byte("{}"),
					Connections: 3, Callers: 2, Want: Reply{Status: http.StatusOK, Holds: "done"},
				}
				if protocol == "plain" {
					server.Start()
					return plan
				}
				server.EnableHTTP2 = plan.HTTP2
				server.StartTLS()
				plan.TLS = server.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
				plan.TLS.ServerName = "127.0.0.1"
				return plan
			})
		})
	}
}

func TestCallersTakeTurnsWithTheirOwnCredentials(t *testing.T) {
	eachProtocol(t, func(t *testing.T, serve func(http.HandlerFunc) Plan) {
		var mu sync.Mutex
		seen := map[string]int{}
		plan := serve(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			mu.Lock()
			defer mu.Unlock()
			seen[fmt.Sprintf("%s %s %s", r.Header.Get("X-Forwarded-For"), r.Header.Get("Authorization"), body)]++
			w.Header().Set("Connection", "close")
			fmt.Fprint(w, "done")
		})
		plan.Credentials = []string{"a", "b"}
		g := New(plan)
		defer g.Close()
		for range 2 {
			if result, err := g.Calls(t.Context(), 5); err != nil || result.Calls() != 5 {
				t.Fatalf("got %d calls and %v", result.Calls(), err)
			}
		}
		if got, want := fmt.Sprint(seen), "map[100.64.0.0 Bearer a {}:5 100.64.0.1 Bearer b {}:5]"; got != want {
			t.Errorf("the server saw %s, not %s", got, want)
		}
	})
}

func TestOneWrongReplyFailsTheRun(t *testing.T) {
	faults := map[string]func(http.ResponseWriter){
		"got 429": func(w http.ResponseWriter) { http.Error(w, "done", http.StatusTooManyRequests) },
		"isError": func(w http.ResponseWriter) { fmt.Fprint(w, `{"isError":true}`) },
		"unexpected EOF": func(w http.ResponseWriter) {
			w.Header().Set("Content-Length", "100")
			fmt.Fprint(w, "done")
		},
	}
	eachProtocol(t, func(t *testing.T, serve func(http.HandlerFunc) Plan) {
		for says, fault := range faults {
			var calls atomic.Int64
			g := New(serve(func(w http.ResponseWriter, _ *http.Request) {
				if calls.Add(1) == 7 {
					fault(w)
				} else {
					fmt.Fprint(w, "done")
				}
			}))
			if _, err := g.Calls(t.Context(), 20); err == nil || !strings.Contains(err.Error(), says) {
				t.Errorf("wanted an error with %q, and got %v", says, err)
			}
			g.Close()
		}
	})
}

func TestPercentile(t *testing.T) {
	for _, c := range []struct{ calls, percent, want int }{{1, 50, 1}, {1, 99, 1}, {3, 50, 2}, {100, 50, 50}, {100, 99, 99}, {101, 99, 100}} {
		var r Result
		for i := range c.calls {
			r.latencies = append(r.latencies, time.Duration(i+1))
		}
		if got := r.Percentile(c.percent); got != time.Duration(c.want) {
			t.Errorf("p%d of 1 to %d is %d, not %d", c.percent, c.calls, got, c.want)
		}
	}
}
