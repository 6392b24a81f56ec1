package doctor

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
)

const (
	legacyRevision = "2025-11-25"
	modernRevision = "2026-07-28"
	clientName     = "mcpgate-doctor"

	sessionHeader = "Mcp-Session-Id"
	eventStream   = "text/event-stream"

	// maxReply bounds any reply, and maxProbeReply what a probe reads of one.
	maxReply      = 32 << 20
	maxProbeReply = 64 << 10
	// farewell bounds the wait for a probe's body, and for the DELETE that ends a session.
	farewell = 2 * time.Second
)

// wire is the [http.RoundTripper] under every request. It adds the operator's
// headers, and notices when a rate limit spoils a check.
type wire struct {
	*http.Transport
	credentials http.Header
	limited     atomic.Bool
}

func newWire(credentials http.Header) *wire {
	return &wire{credentials: credentials, Transport: &http.Transport{ForceAttemptHTTP2: true, Proxy: tunnelsOnly}}
}

// tunnelsOnly keeps plain HTTP away from a forward proxy, which would send the
// probe with a foreign Host to that host.
func tunnelsOnly(r *http.Request) (*url.URL, error) {
	if r.URL.Scheme != "https" {
		return nil, nil
	}
	return http.ProxyFromEnvironment(r)
}

// RoundTrip sends r as a signed-in client.
func (w *wire) RoundTrip(r *http.Request) (*http.Response, error) {
	signed := r.Clone(r.Context())
	maps.Copy(signed.Header, w.credentials)
	maps.Copy(signed.Header, r.Header)
	return w.anonymously(signed)
}

func (w *wire) anonymously(r *http.Request) (*http.Response, error) {
	r.Host = cmp.Or(r.Header.Get("Host"), w.credentials.Get("Host"), r.Host)
	r.Header.Set("User-Agent", cmp.Or(r.Header.Get("User-Agent"), clientName))
	response, err := w.Transport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusTooManyRequests {
		w.limited.Store(true)
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxReply)
	return response, nil
}

// request is a probe. Its zero url stands for the endpoint.
type request struct {
	method    string
	url       *url.URL
	header    http.Header
	body      string
	anonymous bool
}

var (
	initialize = post(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"` + legacyRevision +
		`","capabilities":{},"clientInfo":{"name":"` + clientName + `","version":"1"}}}`)
	discover = modernPost("server/discover", "")
)

func post(body string) request {
	return request{method: http.MethodPost, body: body}.
		with("Content-Type", "application/json").
		with("Accept", "application/json, "+eventStream)
}

// modernPost writes a request whose params are members, each with its comma, and the envelope.
func modernPost(method, members string) request {
	const format = `{"jsonrpc":"2.0","id":1,"method":%q,"params":{%s"_meta":{"io.modelcontextprotocol/protocolVersion":%q,"io.modelcontextprotocol/clientCapabilities":{}}}}`
	return post(fmt.Sprintf(format, method, members, modernRevision)).
		with("Mcp-Protocol-Version", modernRevision).
		with("Mcp-Method", method)
}

func (r request) with(name, value string) request {
	header := http.Header{}
	maps.Copy(header, r.header)
	header.Set(name, value)
	r.header = header
	return r
}

func (r request) at(u *url.URL) request {
	r.url = u
	return r
}

func (r request) withoutCredentials() request {
	r.anonymous = true
	return r
}

// open returns at the head of the reply. It follows no redirect.
func (e *exam) open(ctx context.Context, r request) (*http.Response, error) {
	outgoing, err := http.NewRequestWithContext(ctx, r.method, cmp.Or(r.url, e.endpoint).String(), strings.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	maps.Copy(outgoing.Header, r.header)
	if r.anonymous {
		return e.wire.anonymously(outgoing)
	}
	return e.wire.RoundTrip(outgoing)
}

// send returns the reply to r, having ended any session that r opened.
func (e *exam) send(ctx context.Context, r request) (*reply, error) {
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	response, err := e.open(ctx, r)
	if err != nil {
		return nil, err
	}
	if id := response.Header.Get(sessionHeader); id != "" {
		defer e.endSession(ctx, r, id)
	}
	defer response.Body.Close()

	// The head decides; a body that breaks off or never ends is kept as far as it came.
	defer time.AfterFunc(farewell, leave).Stop()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxProbeReply))
	return &reply{Response: response, body: body}, nil
}

// endSession does its best: a server need not allow DELETE.
func (e *exam) endSession(ctx context.Context, opener request, id string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewell)
	defer cancel()
	opener.method, opener.body = http.MethodDelete, ""
	if response, err := e.open(ctx, opener.with(sessionHeader, id)); err == nil {
		_ = response.Body.Close()
	}
}

// reply is a response with the start of its body.
type reply struct {
	*http.Response
	body []byte
}

// admitted tells an MCP reply from a refusal, and from the page or the empty
// 200 that a web server has for what it does not know.
func (r *reply) admitted() bool {
	kind := mediaType(r.Response)
	return r.StatusCode == http.StatusOK && (kind == eventStream || kind == "application/json")
}

func (r *reply) wantsSignIn() bool { return r.StatusCode == http.StatusUnauthorized }

// redirect returns where the reply points, or nil.
func (r *reply) redirect() *url.URL {
	if target, err := r.Location(); err == nil && r.StatusCode/100 == 3 {
		return target
	}
	return nil
}

func (r *reply) String() string {
	if len(r.body) == 0 {
		return fmt.Sprintf("HTTP %d", r.StatusCode)
	}
	return fmt.Sprintf("HTTP %d (%s)", r.StatusCode, excerpt(string(r.body)))
}

func mediaType(response *http.Response) string {
	name, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return name
}
