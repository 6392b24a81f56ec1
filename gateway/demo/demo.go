// Package demo is a small real MCP server, on the official Go SDK, to put
// behind the gateway when there is no other at hand.
package demo

import (
	"bytes"
	"io"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// sessionIdle is how long a session outlives a client that never ends it.
	sessionIdle = 30 * time.Minute
	// maxHandshake bounds what is read of a body to see if it opens a session.
	maxHandshake = 64 << 10
)

// Handler serves the tools echo, search and count, on any path. A legacy
// client that sends initialize gets a session; every other request, modern or
// made by hand, is served without one. On a loopback connection it refuses any
// Host but localhost, as the SDK does by default.
func Handler() http.Handler {
	server := newServer()
	always := func(*http.Request) *mcp.Server { return server }
	sessions := mcp.NewStreamableHTTPHandler(always, &mcp.StreamableHTTPOptions{SessionTimeout: sessionIdle})
	stateless := mcp.NewStreamableHTTPHandler(always, &mcp.StreamableHTTPOptions{Stateless: true, PropagateRequestCancellation: true})

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Session-Id") != "" || opensSession(r) {
			sessions.ServeHTTP(w, r)
		} else {
			stateless.ServeHTTP(w, r)
		}
	})
}

// opensSession reports whether r is an initialize request, and leaves its body
// to be read again.
func opensSession(r *http.Request) bool {
	start, _ := io.ReadAll(io.LimitReader(r.Body, maxHandshake)) // the SDK meets the same error, and reports it
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(start), r.Body))
	message, _ := jsonrpc.DecodeMessage(start)
	request, ok := message.(*jsonrpc.Request)
	return ok && request.Method == "initialize"
}
