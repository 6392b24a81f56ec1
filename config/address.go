package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
)

// Upstream is the address of one replica.
type Upstream struct {
	// Network and Address are what to dial: "tcp" and host:port, or "unix" and a path.
	Network, Address string
	TLS              bool
	// Host is the upstream's own Host header.
	Host string
	// Path is escaped, and empty if the upstream was written without one.
	Path, Query string
}

// ParseUpstream reads host:port, an http:// or https:// URL, or unix//path.
// Its errors do not quote the text, whose query may hold a secret.
func ParseUpstream(text string) (Upstream, error) {
	if socket, ok := strings.CutPrefix(text, "unix/"); ok && socket != "" {
		return Upstream{Network: "unix", Address: socket, Host: "localhost"}, nil
	}
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Host == "" || !validPort(u.Port()):
		return Upstream{}, errors.New("the upstream is not an address; write host:port, an http:// or https:// URL, or unix//path")
	case defaultPorts[u.Scheme] == "":
		return Upstream{}, fmt.Errorf("an upstream cannot use %s://; write http:// or https://, or nest reverse_proxy for other transports", u.Scheme)
	case validPort(u.Host):
		return Upstream{}, fmt.Errorf("the upstream is only a port; write localhost:%s", u.Host)
	case u.User != nil:
		return Upstream{}, errors.New("an upstream's URL cannot hold a password; send it with upstream_header Authorization")
	}
	if u.Hostname() == "" {
		u.Host = "localhost" + u.Host
	}
	return Upstream{
		Network: "tcp",
		Address: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPorts[u.Scheme])),
		TLS:     u.Scheme == "https",
		Host:    u.Host,
		Path:    u.EscapedPath(),
		Query:   u.RawQuery,
	}, nil
}

// Origin is a web origin in lower case. Port is empty only for a scheme with
// no default port, such as a browser extension's.
type Origin struct {
	Scheme, Host, Port string
}

// ParseOrigin reads scheme://host[:port], and nothing more.
func ParseOrigin(text string) (Origin, bool) {
	text = strings.ToLower(text)
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || !validPort(u.Port()) || text != u.Scheme+"://"+u.Host {
		return Origin{}, false
	}
	return Origin{Scheme: u.Scheme, Host: u.Hostname(), Port: cmp.Or(u.Port(), defaultPorts[u.Scheme])}, true
}

// ParseRange reads a CIDR range, or one address.
func ParseRange(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		address = address.Unmap().WithZone("")
		return netip.PrefixFrom(address, address.BitLen()), nil
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		return netip.Prefix{}, fmt.Errorf("%q is not a range of addresses; write one like 203.0.113.0/24 or 2001:db8::/32", text)
	}
	return prefix.Masked(), nil
}

// SplitHost returns the name in a Host header, in lower case and without
// brackets or a final dot, and its port if it has one.
func SplitHost(host string) (name, port string) {
	u := url.URL{Host: host}
	return strings.ToLower(strings.TrimSuffix(u.Hostname(), ".")), u.Port()
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func validPort(port string) bool {
	n, err := strconv.ParseUint(port, 10, 16)
	return port == "" || err == nil && n > 0
}
