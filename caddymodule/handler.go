// Package caddymodule plugs the gateway into Caddy: the mcp_gateway directive,
// its life across reloads, its admin API and its commands.
package caddymodule

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	_ "github.com/mcpgate/mcpgate/caddymodule/command" // adds "mcp" to the command line
	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway"
)

func init() {
	caddy.RegisterModule(Handler{})
	httpcaddyfile.RegisterHandlerDirective("mcp_gateway", parseCaddyfile)
	// The status page comes first, since a gateway answers every path.
	httpcaddyfile.RegisterDirectiveOrder("mcp_gateway_status", httpcaddyfile.Before, "reverse_proxy")
	httpcaddyfile.RegisterDirectiveOrder("mcp_gateway", httpcaddyfile.Before, "reverse_proxy")
}

// Handler guards an MCP server, and forwards what it approves.
type Handler struct {
	config.Gateway

	// ReverseProxy is the configuration of a reverse_proxy handler, to stand in
	// for Upstreams.
	ReverseProxy json.RawMessage `json:"reverse_proxy,omitempty"`

	// SiteNames are the default of Hosts, beside localhost and IP literals.
	// Default: the names that the server's routes match.
	SiteNames []string `json:"site_names,omitempty"`

	// WrittenAt gives the Caddyfile's line for each setting, so that a fault
	// that shows only at load, such as a missing file, can name it.
	WrittenAt map[string]string `json:"written_at,omitempty"`

	gateway *gateway.Gateway
	lease   lease
}

// CaddyModule implements [caddy.Module].
func (Handler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.mcp_gateway", New: func() caddy.Module { return new(Handler) }}
}

// Provision implements [caddy.Provisioner]. It needs neither Redis nor the upstream to answer.
func (h *Handler) Provision(ctx caddy.Context) error { return h.locate(h.provision(ctx)) }

func (h *Handler) provision(ctx caddy.Context) error {
	server, ok := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	if !ok {
		return errors.New("mcp_gateway works only in a route of an HTTP server")
	}
	replacer := caddy.NewReplacer()
	resolved, err := h.Resolve(func(placeholder string) (string, error) { return replacer.ReplaceOrErr(placeholder, true, true) })
	if err != nil {
		return err
	}
	if err := errors.Join(h.validate(&resolved), checkTrustedProxies(server)); err != nil {
		return err
	}

	options := gateway.Options{Config: resolved.WithDefaults(), SiteNames: h.siteNames(server), Peer: peerOf, Mount: mountOf}
	options.Log = ctx.Logger().With(zap.String("gateway", options.Config.Name))
	if h.ReverseProxy != nil {
		if options.Nested, err = nest(ctx, server, h.ReverseProxy, &options.Config); err != nil {
			return config.Wrap("reverse_proxy", err)
		}
	}
	if err := h.lease.acquire(ctx, h, &options); err != nil {
		return err
	}
	if h.gateway, err = gateway.New(options); err != nil {
		return err
	}
	relaxCollector()

	// Caddy waits for open streams before it cleans up, so this is the only signal in time.
	server.RegisterOnShutdown(func() {
		if caddy.Exiting() {
			options.State.Drain()
		}
	})
	err = ctx.GetMetricsRegistry().Register(gateway.Collector(runningGateways))
	if _, again := errors.AsType[prometheus.AlreadyRegisteredError](err); again {
		return nil
	}
	return err
}

// validate judges settings, as written or resolved, together with the nested proxy.
func (h *Handler) validate(settings *config.Gateway) error {
	switch nested := h.ReverseProxy != nil; {
	case nested && len(settings.Upstreams) > 0:
		return config.Errorf("reverse_proxy", "it stands in place of the upstreams after mcp_gateway; remove one or the other")
	case !nested && len(settings.Upstreams) == 0:
		return config.Errorf("", "there is no upstream; name the MCP server, like: mcp_gateway localhost:3000")
	}
	return settings.Validate()
}

// locate adds to a wrong setting the nearest line of the Caddyfile that is known.
func (h *Handler) locate(err error) error {
	if err == nil {
		return nil
	}
	var words []string
	if wrong, ok := errors.AsType[*config.Error](err); ok {
		words = append(strings.Fields(wrong.Setting), wrong.Value)
	}
	for n := len(words); n >= 0; n-- {
		if place, ok := h.WrittenAt[settingPath(words[:n]...)]; ok {
			return fmt.Errorf("%w, at %s", err, place)
		}
	}
	return err
}

func settingPath(words ...string) string {
	return strings.Join(append([]string{"mcp_gateway"}, words...), " ")
}

// ServeHTTP implements [caddyhttp.MiddlewareHandler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	if !h.gateway.Owns(r.URL.Path) {
		return next.ServeHTTP(w, r)
	}
	h.gateway.ServeHTTP(w, r)
	return nil
}

// Cleanup implements [caddy.CleanerUpper]. Caddy calls it after a failed
// Provision too, and while old requests are still under way.
func (h *Handler) Cleanup() error {
	if h.gateway != nil {
		h.gateway.Close()
	}
	return h.lease.release(h)
}

var (
	_ caddy.Provisioner           = (*Handler)(nil)
	_ caddy.CleanerUpper          = (*Handler)(nil)
	_ caddyhttp.MiddlewareHandler = (*Handler)(nil)
)
