package caddymodule

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/gateway/page"
)

func init() {
	caddy.RegisterModule(StatusPage{})
	httpcaddyfile.RegisterHandlerDirective("mcp_gateway_status", parseStatusPage)
}

// StatusPage serves "mcp status" as a live, read-only page, and as JSON to a
// client that asks for it. It names callers and upstreams and has no sign-in
// of its own, so put basic_auth or forward_auth before it.
type StatusPage struct {
	// Gateway is the name of the one to show. Default: all that are running.
	Gateway string `json:"gateway,omitempty"`

	// SiteNames are the allowed Host names, beside localhost and IP literals.
	// Default: the names that the server's routes match.
	SiteNames []string `json:"site_names,omitempty"`

	document page.Document
}

// CaddyModule implements [caddy.Module].
func (StatusPage) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.mcp_gateway_status", New: func() caddy.Module { return new(StatusPage) }}
}

// parseStatusPage translates
//
//	mcp_gateway_status [<matcher>] [<gateway name>]
func parseStatusPage(helper httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) {
	helper.Next()
	directive := readLine(helper.NextSegment())
	if len(directive.args) > 1 || len(directive.block) > 0 {
		return nil, helper.Err("write it as: mcp_gateway_status [<matcher>] [<gateway name>]")
	}
	return &StatusPage{Gateway: directive.word(0), SiteNames: writtenSiteNames(helper)}, nil
}

// Provision implements [caddy.Provisioner]. The gateways are provisioned after
// it, so a wrong name shows only on the page.
func (p *StatusPage) Provision(ctx caddy.Context) (err error) {
	server, ok := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	if !ok {
		return errors.New("mcp_gateway_status works only in a route of an HTTP server")
	}
	if p.SiteNames == nil {
		p.SiteNames = matchedHosts(server.Routes)
	}
	p.Gateway = caddy.NewReplacer().ReplaceKnown(p.Gateway, "")
	p.document, err = page.Status()
	return err
}

// ServeHTTP implements [caddyhttp.MiddlewareHandler].
func (p *StatusPage) ServeHTTP(w http.ResponseWriter, r *http.Request, _ caddyhttp.Handler) error {
	header := w.Header()
	p.document.Protect(header)
	header.Set("Cache-Control", "no-store")
	header.Add("Vary", "Accept")

	switch shown, err := p.gateways(); {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "The status page is read-only.", http.StatusMethodNotAllowed)
	case !p.knowsHost(r):
		http.Error(w, "Invalid Host; name it in the site's address.", http.StatusForbidden)
	case err != nil:
		http.Error(w, err.Error(), http.StatusNotFound)
	case strings.Contains(r.Header.Get("Accept"), "application/json"):
		statuses := make([]gateway.Status, len(shown))
		for i, g := range shown {
			statuses[i] = g.Status()
		}
		header.Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(statuses) // a client that has left needs no reply
	default:
		header.Set("Content-Type", "text/html; charset=utf-8")
		_, _ = w.Write(p.document.Body)
	}
	return nil
}

func (p *StatusPage) gateways() ([]*gateway.Gateway, error) {
	if all := runningGateways(); p.Gateway == "" && len(all) > 0 {
		return all, nil
	}
	g, err := findGateway(p.Gateway)
	return []*gateway.Gateway{g}, err
}

// knowsHost is the defence against DNS rebinding, for a page that is guarded
// only by listening on a private address.
func (p *StatusPage) knowsHost(r *http.Request) bool {
	name, _ := config.SplitHost(r.Host)
	if _, err := netip.ParseAddr(name); err == nil || name == "localhost" {
		return true
	}
	return slices.ContainsFunc(p.SiteNames, func(known string) bool { return caddyhttp.MatchHost{known}.Match(r) })
}

var (
	_ caddy.Provisioner           = (*StatusPage)(nil)
	_ caddyhttp.MiddlewareHandler = (*StatusPage)(nil)
)
