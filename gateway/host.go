package gateway

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway/message"
)

// hosts is the defence against DNS rebinding, in which a page gives a name of
// its own our address. No page can do that with localhost or an IP literal.
type hosts struct {
	names []string
	// suffixes are from *.example.com, which as in Caddy stands for one label.
	suffixes      []string
	literals, any bool
}

func newHosts(written, siteNames []string) (h hosts) {
	if len(written) == 0 {
		written, h.literals = append(slices.Clone(siteNames), "localhost"), true
	}
	for _, host := range written {
		name, _ := config.SplitHost(host)
		if address, err := netip.ParseAddr(host); err == nil {
			name = address.String()
		}
		if suffix, ok := strings.CutPrefix(name, "*."); ok {
			h.suffixes = append(h.suffixes, suffix)
		} else if name == "*" {
			h.any = true
		} else {
			h.names = append(h.names, name)
		}
	}
	return h
}

// knows reports whether a name is admitted by more than "hosts *".
func (h *hosts) knows(name string) bool {
	if slices.Contains(h.names, name) {
		return true
	}
	if label, rest, _ := strings.Cut(name, "."); label != "" && slices.Contains(h.suffixes, rest) {
		return true
	}
	_, err := netip.ParseAddr(name)
	return h.literals && err == nil
}

func (c *call) checkHost() *refusal {
	if name, _ := config.SplitHost(c.r.Host); !c.g.hosts.any && !c.g.hosts.knows(name) {
		return wrongHost.because("Invalid Host: " + message.Clip(name))
	}
	return nil
}
