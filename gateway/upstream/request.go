// Package upstream forwards requests to the replicas of an MCP server.
//
// A request's body is already in memory, so it is written and its reply read
// on the caller's own goroutine, over a pooled HTTP/1.1 connection. That costs
// a fraction of [net/http.Transport]; anything more exotic goes through [Nested].
package upstream

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// Request is what is sent upstream.
type Request struct {
	Method string
	// Path is escaped. Empty means the upstream's MCP endpoint.
	Path, Query string
	// Header is the client's. What is hop-by-hop, Withheld or named in Set is left out.
	Header http.Header
	// Withheld may be nil.
	Withheld func(name string) bool
	// Set are the headers that the gateway decides. An empty value only removes.
	Set  []Field
	Body []byte
	// Replica, if not empty, is the tag of the only replica that may answer.
	Replica string
	// Listens says that the reply may stay open, and mostly silent, for hours.
	Listens bool
	// From is the client's request, or nil for one of the gateway's own.
	From *http.Request
}

// Field is one header, with its name in canonical form and a valid value.
type Field struct {
	Name, Value string
}

// IsHopByHop reports whether a header, in canonical form, concerns only one connection.
func IsHopByHop(name string) bool {
	switch name {
	case "Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection",
		"Te", "Trailer", "Transfer-Encoding", "Upgrade", "Http2-Settings":
		return true
	}
	return false
}

// DropConnectionHeaders removes the headers that Connection names.
func DropConnectionHeaders(header http.Header) {
	for _, names := range header["Connection"] {
		for name := range strings.SplitSeq(names, ",") {
			if name = strings.TrimSpace(name); !strings.EqualFold(name, "keep-alive") {
				header.Del(name)
			}
		}
	}
}

// fields yields the headers to send, but for Host and Content-Length. The
// operator's own replace any others of the same name.
func (r *Request) fields(own []Field, yield func(name, value string)) {
	for name, values := range r.Header {
		switch name {
		case "Host", "Content-Length", "Expect", "Accept-Encoding":
			continue
		}
		if !IsHopByHop(name) && (r.Withheld == nil || !r.Withheld(name)) && !names(r.Set, name) && !names(own, name) {
			for _, value := range values {
				yield(name, value)
			}
		}
	}
	for _, f := range r.Set {
		if f.Value != "" && !names(own, f.Name) {
			yield(f.Name, f.Value)
		}
	}
	for _, f := range own {
		yield(f.Name, f.Value)
	}
	if !names(own, "Accept-Encoding") {
		yield("Accept-Encoding", "identity") // rules and heartbeats need to read the reply
	}
}

func names(fields []Field, name string) bool {
	return slices.ContainsFunc(fields, func(f Field) bool { return f.Name == name })
}

// target is where on a replica a request goes.
type target struct {
	host, path, query string
	own               []Field
}

// appendHead writes the request line and headers. Every name and value has
// been validated: by net/http, by the configuration, or by whoever set it.
func (r *Request) appendHead(dst []byte, to target) []byte {
	dst = append(append(append(dst, r.Method...), ' '), to.path...)
	if to.query != "" {
		dst = append(append(dst, '?'), strings.ReplaceAll(to.query, " ", "%20")...) // HTTP/2 lets a space through
	}
	dst = append(append(append(dst, " HTTP/1.1\r\nHost: "...), to.host...), "\r\n"...)
	r.fields(to.own, func(name, value string) {
		dst = append(append(append(append(dst, name...), ": "...), value...), "\r\n"...)
	})
	if len(r.Body) > 0 || r.Method == http.MethodPost {
		dst = append(strconv.AppendInt(append(dst, "Content-Length: "...), int64(len(r.Body)), 10), "\r\n"...)
	}
	return append(dst, "\r\n"...)
}
