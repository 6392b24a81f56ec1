package soak

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

// request is one HTTP request of some caller's.
type request struct {
	// kind groups requests in the figures.
	kind         string
	from         netip.Addr
	method, body string
	header       map[string]string
	// leaveAfter is how long the caller stays, or zero for the whole reply.
	leaveAfter time.Duration
}

// verdict is how a request ended.
type verdict string

const (
	served      verdict = "served"
	left        verdict = "left by its caller"
	limited     verdict = "limited"
	overloaded  verdict = "overloaded"
	sessionLost verdict = "session lost"
	// upstreamLost is an error from the gateway that carries the request's id.
	upstreamLost verdict = "upstream lost"
	// unheard is a connection that closed before any reply.
	unheard verdict = "unheard"
	hung    verdict = "hung"
	wrong   verdict = "wrong"
)

// exchange is what came of a request.
type exchange struct {
	kind, serial string
	gateway      *testbed.Gateway
	// The request was admitted or refused between sent and headed.
	sent, headed, ended time.Time
	verdict             verdict
	session             string
	// detail is kept for a request that went badly.
	detail string
}

var (
	serials atomic.Int64
	client  = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
)

// address returns the nth of a range that is set aside for benchmarks. It is
// only ever named, in X-Forwarded-For.
func address(n int) netip.Addr { return netip.AddrFrom4([4]byte{198, 18, byte(n >> 8), byte(n)}) }

func (r request) send(g *testbed.Gateway) exchange {
	e := exchange{kind: r.kind, serial: strconv.FormatInt(serials.Add(1), 10), gateway: g, sent: time.Now()}
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(r.leaveAfter, patience))
	defer cancel()

	var reply testbed.Reply
	response, err := client.Do(r.build(ctx, g, e.serial))
	if e.headed = time.Now(); err == nil {
		var body []byte
		body, err = io.ReadAll(response.Body)
		_ = response.Body.Close()
		reply = testbed.Reply{Status: response.StatusCode, Header: response.Header, Body: string(body)}
	}
	e.ended, e.verdict, e.session = time.Now(), r.judge(reply, err), reply.Header.Get("Mcp-Session-Id")
	if e.verdict != served && e.verdict != limited {
		e.detail = fmt.Sprintf("%d %.300q %v", reply.Status, reply.Body, err)
	}
	return e
}

func (r request) build(ctx context.Context, g *testbed.Gateway, serial string) *http.Request {
	// With its body's type hidden, the client cannot send a request again by itself.
	var body io.Reader
	if r.body != "" {
		body = io.MultiReader(strings.NewReader(r.body))
	}
	built, _ := http.NewRequestWithContext(ctx, cmp.Or(r.method, http.MethodPost), g.URL, body) // the URL is the testbed's
	built.ContentLength = int64(len(r.body))
	built.Header.Set("Content-Type", "application/json")
	built.Header.Set("Accept", "application/json, text/event-stream")
	built.Header.Set("X-Forwarded-For", r.from.String())
	if r.method == "" {
		built.Header.Set(serialHeader, serial)
	}
	for name, value := range r.header {
		built.Header.Set(name, value)
	}
	return built
}

func (r request) judge(reply testbed.Reply, err error) verdict {
	last := reply.Last()
	isOwedAnswer := strings.Contains(r.body, `"id":`) && r.leaveAfter == 0
	switch {
	case errors.Is(err, context.DeadlineExceeded) && r.leaveAfter > 0:
		return left
	case errors.Is(err, context.DeadlineExceeded):
		return hung
	case err != nil && reply.Status == 0:
		return unheard
	case err != nil:
		return wrong
	case reply.Status == http.StatusTooManyRequests:
		return limited
	case reply.Status == http.StatusServiceUnavailable:
		return overloaded
	case reply.Status == http.StatusNotFound && r.header["Mcp-Session-Id"] != "":
		return sessionLost
	case isOwedAnswer && last.ID == nil:
		return wrong
	case last.Error.Code == -31502:
		return upstreamLost
	case reply.Status/100 != 2 || last.Error.Code != 0 || last.Result.IsError:
		return wrong
	}
	return served
}
