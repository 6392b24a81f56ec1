package main

import (
	"crypto/tls"
	"net"
	"net/http"

	"github.com/mcpgate/mcpgate/integration/bench/fixed"
	"github.com/mcpgate/mcpgate/integration/bench/load"
)

// stage is what the systems of one scenario share: the traffic and the upstream.
type stage struct {
	traffic
	upstream *fixed.Server
	// upstreamAddress is a host:port, or an https:// URL under upstreamTLS.
	upstreamAddress string
	certificate     certificate
	header          http.Header
	// credentials are set by a system that verifies them, and sent to each that starts after it too.
	credentials []string
}

func newStage(t *trial, tr traffic) *stage {
	tr = tr.withDefaults()
	e := tr.exchange()
	s := &stage{
		traffic:     tr,
		upstream:    &fixed.Server{Call: []byte(e.request), Reply: tr.frame(e.answer), Tools: e.tools},
		certificate: newCertificate(t),
		header:      e.header,
	}
	if tr.upstreamTLS {
		s.upstreamAddress = "https://" + listen(t, func(conn net.Conn) { s.upstream.Serve(tls.Server(conn, s.certificate.server)) })
	} else {
		s.upstreamAddress = listen(t, s.upstream.Serve)
	}
	return s
}

// plan returns the load for a proxy at address that passes the upstream's answers on.
func (s *stage) plan(address string) load.Plan {
	plan := load.Plan{
		Address:     address,
		HTTP2:       s.clients == overHTTP2,
		Header:      s.header,
		Body:        s.upstream.Call,
		Connections: s.connections,
		Callers:     s.callers,
		Credentials: s.credentials,
		Want:        load.Reply{Status: http.StatusOK, Holds: lastWords},
	}
	if s.clients != plainHTTP {
		plan.TLS = s.certificate.client
	}
	return plan
}

// listen serves each connection to a new loopback address until the trial ends.
func listen(t *trial, serve func(net.Conn)) (address string) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go serve(conn)
		}
	}()
	return listener.Addr().String()
}
