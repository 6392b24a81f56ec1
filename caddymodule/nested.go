package caddymodule

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/headers"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway/upstream"
)

// nest loads a reverse_proxy, and has it call the upstream as the gateway would.
func nest(ctx caddy.Context, server *caddyhttp.Server, raw json.RawMessage, cfg *config.Gateway) (upstream.Nested, error) {
	module, err := ctx.LoadModuleByID("http.handlers.reverse_proxy", raw)
	if err != nil {
		return nil, err
	}
	// A copy, since the module's health checks are already running on the original.
	proxy := new(*module.(*reverseproxy.Handler))
	setUpstreamHost(proxy, cfg.UpstreamHost)
	proxy.Transport = discreet{RoundTripper: proxy.Transport, headers: cfg.UpstreamHeaders}

	nothing := caddyhttp.HandlerFunc(func(http.ResponseWriter, *http.Request) error { return nil })
	return func(w http.ResponseWriter, r *http.Request) error {
		if r.RemoteAddr == "" { // the gateway's own request, which no server has prepared
			r = caddyhttp.PrepareRequest(r, caddy.NewReplacer(), w, server)
		}
		// The proxy writes X-Forwarded-For itself, from the peer.
		if client := r.Header.Get("X-Forwarded-For"); client != "" {
			r.RemoteAddr = net.JoinHostPort(client, "0")
			r.Header.Del("X-Forwarded-For")
		}
		var broke error
		err := proxy.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), brokeKey{}, &broke)), nothing)
		return cmp.Or(err, broke)
	}, nil
}

// setUpstreamHost replaces the client's Host, which servers on localhost
// refuse, unless a header_up already does.
func setUpstreamHost(proxy *reverseproxy.Handler, host string) {
	own := "{http.reverse_proxy.upstream.hostport}"
	if slices.ContainsFunc(proxy.Upstreams, isSocket) {
		own = "localhost"
	}
	h := cmp.Or(proxy.Headers, new(headers.Handler))
	h.Request, h.Response = cmp.Or(h.Request, new(headers.HeaderOps)), cmp.Or(h.Response, new(headers.RespHeaderOps))
	h.Response.HeaderOps = cmp.Or(h.Response.HeaderOps, new(headers.HeaderOps))
	host = setDefault(h.Request, "Host", cmp.Or(host, own))
	setDefault(h.Response.HeaderOps, upstream.SentHostHeader, host)
	proxy.Headers = h
}

func isSocket(u *reverseproxy.Upstream) bool {
	network, _, _, _ := caddy.SplitNetworkAddress(u.Dial)
	return caddy.IsUnixNetwork(network)
}

// setDefault has ops set a header unless they already do, and returns its value.
func setDefault(ops *headers.HeaderOps, name, value string) string {
	for set, values := range ops.Set {
		if strings.EqualFold(set, name) {
			return strings.Join(values, ",")
		}
	}
	if ops.Set == nil {
		ops.Set = http.Header{}
	}
	ops.Set.Set(name, value)
	return value
}

// discreet is a transport that keeps secrets out of the proxy's log. It adds
// upstream_header beneath the proxy. And it hides from the proxy that a reply
// broke off or its client left, which it would log with every header, session id included.
type discreet struct {
	http.RoundTripper
	headers []config.Header
}

// brokeKey finds the *error in which a request learns that its reply broke off.
type brokeKey struct{}

func (t discreet) RoundTrip(r *http.Request) (*http.Response, error) {
	if len(t.headers) > 0 {
		r = r.Clone(r.Context())
	}
	for _, h := range t.headers {
		r.Header.Del(h.Name)
	}
	for _, h := range t.headers {
		r.Header.Add(h.Name, h.Value)
	}
	response, err := t.RoundTripper.RoundTrip(r)
	if broke, ok := r.Context().Value(brokeKey{}).(*error); ok && err == nil {
		response.Body = quietBody{response.Body, broke}
	}
	return response, err
}

// ProxyProtocolEnabled passes on what the proxy asks of its transport for each request.
func (t discreet) ProxyProtocolEnabled() bool {
	inner, ok := t.RoundTripper.(reverseproxy.ProxyProtocolTransport)
	return ok && inner.ProxyProtocolEnabled()
}

type quietBody struct {
	io.ReadCloser
	broke *error
}

func (b quietBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		*b.broke, err = err, io.EOF
	}
	return n, err
}
