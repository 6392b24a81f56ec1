package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"path/filepath"
	"time"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

// certificate is self-signed for loopback, and serves both proxy and upstream.
type certificate struct {
	// file holds the certificate and its key.
	file           string
	server, client *tls.Config
}

func newCertificate(t *trial) certificate {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotAfter:    time.Now().AddDate(0, 0, 1),
	}
	text := append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})...,
	)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(text)
	return certificate{
		file:   testbed.WriteFile(t, filepath.Join(t.TempDir(), "loopback.pem"), string(text)),
		server: &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(text, text))}},
		client: &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"},
	}
}
