package upstream

import (
	"cmp"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/config"
)

// Redirect returns where the reply sends the client, if it does.
func (r *Response) Redirect() (*url.URL, bool) {
	if r.Status/100 != 3 || r.Header.Get("Location") == "" {
		return nil, false
	}
	location, err := url.Parse(r.Header.Get("Location"))
	return location, err == nil
}

// IsOwn reports whether a URL's host names the upstream by the address that the
// gateway reaches it at. With upstream_host, the Host may be a public one.
func (r *Response) IsOwn(host string) bool {
	return slices.Contains(r.ownHosts(), strings.ToLower(host))
}

// ReplaceOwn puts base in place of the upstream's own origin, in each URL of a text.
func (r *Response) ReplaceOwn(text, base string) string {
	return origins.ReplaceAllStringFunc(text, func(origin string) string {
		if _, host, _ := strings.Cut(origin, "//"); r.IsOwn(host) {
			return base
		}
		return origin
	})
}

var origins = regexp.MustCompile(`(?i)https?://[^/?#"\s,]+`)

// ownHosts includes the names that a server on this machine may use for itself.
func (r *Response) ownHosts() []string {
	hosts := []string{strings.ToLower(r.replica.address)}
	if sent := strings.ToLower(r.host); IsInternal(sent) {
		hosts = append(hosts, sent)
	}
	if _, port := config.SplitHost(cmp.Or(r.host, r.replica.address)); port != "" {
		hosts = append(hosts, "localhost:"+port, "127.0.0.1:"+port, "[::1]:"+port, "0.0.0.0:"+port)
	}
	return hosts
}

// IsInternal reports whether a URL's host is of no use outside the
// operator's network, and so should not be shown outside it.
func IsInternal(host string) bool {
	name, _ := config.SplitHost(host)
	if address, err := netip.ParseAddr(name); err == nil {
		return !address.IsGlobalUnicast() || address.IsPrivate()
	}
	switch name[strings.LastIndexByte(name, '.')+1:] {
	case "localhost", "local", "internal", "lan", "svc", name:
		return name != ""
	}
	return false
}

// slashRedirect returns the path that the reply points to, if that only adds or
// drops the final slash. Its host does not matter: servers behind a proxy
// seldom know their own, and the request goes to the same replica anyway.
func slashRedirect(reply *Response, path string) (string, bool) {
	location, ok := reply.Redirect()
	if !ok || reply.Status == http.StatusSeeOther {
		return "", false
	}
	from, err := url.Parse(path)
	if err != nil {
		return "", false
	}
	next := from.ResolveReference(location).EscapedPath()
	return next, next != "" && (next == path+"/" || next+"/" == path)
}
