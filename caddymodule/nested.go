package caddymodule

import (
	"cmp"
	"encoding/json"
	"net"
	"net/http"
	"net/url"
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
	proxy := module.(*reverseproxy.Handler)
	setUpstreamHost(proxy, cfg.UpstreamHost)
	if len(cfg.UpstreamHeaders) > 0 {
		proxy.Transport = secretHeaders{RoundTripper: proxy.Transport, headers: cfg.UpstreamHeaders}
	}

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
		return proxy.ServeHTTP(w, r, nothing)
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

// secretHeaders adds upstream_header beneath the proxy, which logs the headers
// of a request whose reply breaks off.
type secretHeaders struct {
	http.RoundTripper
	headers []config.Header
}

func (t secretHeaders) RoundTrip(r *http.Request) (*http.Response, error) {
	secret := r.Clone(r.Context())
	for _, h := range t.headers {
		secret.Header.Del(h.Name)
	}
	for _, h := range t.headers {
		secret.Header.Add(h.Name, h.Value)
	}
	return t.RoundTripper.RoundTrip(secret)
}

// ProxyProtocolEnabled passes on what the proxy asks of its transport for each request.
func (t secretHeaders) ProxyProtocolEnabled() bool {
	inner, ok := t.RoundTripper.(reverseproxy.ProxyProtocolTransport)
	return ok && inner.ProxyProtocolEnabled()
}

// OverrideHealthCheckScheme passes on what the proxy asks of its transport for each health check.
func (t secretHeaders) OverrideHealthCheckScheme(base *url.URL, port string) {
	if inner, ok := t.RoundTripper.(reverseproxy.HealthCheckSchemeOverriderTransport); ok {
		inner.OverrideHealthCheckScheme(base, port)
	}
}
