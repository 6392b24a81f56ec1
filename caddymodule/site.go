package caddymodule

import (
	"net/http"
	"net/netip"
	"path"
	"reflect"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway"
)

// peerOf takes Caddy's word for who is calling.
func peerOf(r *http.Request) gateway.Peer {
	text, _ := caddyhttp.GetVar(r.Context(), caddyhttp.ClientIPVarKey).(string)
	proxied, _ := caddyhttp.GetVar(r.Context(), caddyhttp.TrustedProxyVarKey).(bool)
	address, _ := netip.ParseAddr(text) // a Unix socket has none
	return gateway.Peer{Address: address.Unmap().WithZone(""), Proxied: proxied}
}

// mountOf returns what handle_path has stripped from the request's path.
func mountOf(r *http.Request) string {
	original, ok := r.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request)
	if !ok {
		return ""
	}
	mount, stripped := strings.CutSuffix(path.Clean(original.URL.Path), strings.TrimSuffix(r.URL.Path, "/"))
	if !stripped {
		return ""
	}
	return strings.TrimSuffix(mount, "/")
}

func checkTrustedProxies(server *caddyhttp.Server) error {
	// Caddy has cleared the public field by now, and has no accessor.
	trusts := reflect.ValueOf(server).Elem().FieldByName("trustedProxies")
	if server.TrustedProxiesStrict == 0 && (server.TrustedProxiesRaw != nil || trusts.IsValid() && !trusts.IsZero()) {
		return config.Errorf("", "the server has trusted_proxies without trusted_proxies_strict, so callers could choose their own address; add trusted_proxies_strict to the global servers option")
	}
	return nil
}

func (h *Handler) siteNames(server *caddyhttp.Server) (names []string) {
	written := h.SiteNames
	if written == nil {
		written = matchedHosts(server.Routes)
	}
	replacer := caddy.NewReplacer()
	for _, name := range written {
		if name = replacer.ReplaceKnown(name, ""); name != "" && name != "*" {
			names = append(names, name)
		}
	}
	return names
}

func matchedHosts(routes caddyhttp.RouteList) (names []string) {
	for _, route := range routes {
		for _, set := range route.MatcherSets {
			for _, matcher := range set {
				if hosts, ok := matcher.(*caddyhttp.MatchHost); ok {
					names = append(names, *hosts...)
				}
			}
		}
	}
	return names
}

// writtenSiteNames returns the hosts in the addresses of the site block. They
// reach no route if the block has a catch-all address too, and Caddy has no
// accessor for them.
func writtenSiteNames(h httpcaddyfile.Helper) (names []string) {
	block := reflect.ValueOf(h).FieldByName("parentBlock")
	if !block.IsValid() || h.IsNamedRoute() {
		return nil
	}
	keys := block.FieldByName("Keys")
	for i := range keys.Len() {
		if address, err := httpcaddyfile.ParseAddress(keys.Index(i).FieldByName("Text").String()); err == nil && address.Host != "" {
			names = append(names, address.Host)
		}
	}
	return names
}
