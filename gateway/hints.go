package gateway

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"sync"

	"go.uber.org/zap"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway/message"
	"github.com/mcpgate/mcpgate/gateway/upstream"
)

// hints name the usual mistakes and their fixes in the log, once for each configuration.
type hints struct {
	host, ownHost, oauth, proxy, resource, switchFault sync.Once
}

// readReply looks at the upstream's own refusals. Start is the beginning of the body.
func (h *hints) readReply(c *call, reply *upstream.Response, start []byte) {
	switch status := reply.Status; {
	case status == http.StatusMisdirectedRequest,
		(status == http.StatusForbidden || status == http.StatusBadRequest) && namesHost(start):
		h.host.Do(func() {
			local := "localhost"
			if _, port := config.SplitHost(reply.SentHost()); port != "" {
				local += ":" + port
			}
			c.g.log.Warn("the upstream refuses the Host that it is sent; name one that it accepts",
				zap.Strings("try", []string{"upstream_host " + local, "upstream_host " + c.r.Host}),
				zap.String("host_sent", reply.SentHost()), zap.Int("status", status))
		})
	case status == http.StatusUnauthorized && c.g.cfg.OAuth == nil && strings.Contains(strings.Join(reply.Header["Www-Authenticate"], " "), "resource_metadata"):
		h.oauth.Do(func() {
			c.g.log.Warn(`the upstream asks for OAuth, but its discovery routes are not forwarded; add "oauth upstream"`)
		})
	}
}

func namesHost(body []byte) bool {
	body = bytes.ToLower(body[:min(len(body), 1<<10)])
	return bytes.Contains(body, []byte("invalid host")) || bytes.Contains(body, []byte("host header"))
}

// refused looks at the gateway's own refusals.
func (h *hints) refused(c *call) {
	switch {
	case c.refusal.reason == wrongHost:
		h.ownHost.Do(func() {
			c.g.log.Warn(`a request was refused for its Host; if the name is yours, list it under "hosts"`, zap.String("host", message.Clip(c.r.Host)))
		})
	case c.refusal.status == http.StatusTooManyRequests:
		h.limited(c)
	}
}

// limited looks at an address that has met a limit, which may stand for many callers.
func (h *hints) limited(c *call) {
	address, header := c.peer.Address, c.r.Header
	if c.peer.Proxied || c.identity != nil || address.IsGlobalUnicast() && !address.IsPrivate() {
		return
	}
	switch {
	case header["X-Forwarded-For"] != nil || header["Forwarded"] != nil || header["X-Real-Ip"] != nil:
		h.proxy.Do(func() {
			c.g.log.Warn("callers seem to arrive through a proxy, and share its limits; name it in the global servers option, with trusted_proxies and trusted_proxies_strict",
				zap.Stringer("address", address))
		})
	case address.IsValid() && address == defaultRoute():
		h.proxy.Do(func() {
			c.g.log.Warn("callers arrive from the network's gateway, and share its limits; Docker hides their addresses unless the network has IPv6 enabled or is the host's",
				zap.Stringer("address", address))
		})
	}
}

// defaultRoute is Linux's IPv4 gateway, or the zero Addr.
var defaultRoute = sync.OnceValue(func() netip.Addr {
	table, _ := os.ReadFile("/proc/net/route")
	for line := range strings.Lines(string(table)) {
		var device string
		var destination, gateway uint32
		if _, err := fmt.Sscanf(line, "%s %x %x", &device, &destination, &gateway); err == nil && destination == 0 {
			return netip.AddrFrom4([4]byte(binary.NativeEndian.AppendUint32(nil, gateway)))
		}
	}
	return netip.Addr{}
})

func (h *hints) unknownResource(c *call) {
	h.resource.Do(func() {
		c.g.log.Warn(`no token can be admitted for a Host that the configuration does not name; give the endpoint's public URL as "resource" in the oauth block`)
	})
}
