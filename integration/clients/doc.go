// Package clients tests the built gateway against software written elsewhere:
// the official conformance suite, the TypeScript and Go SDKs, mcp-remote, and
// the reference servers.
//
// All but the Go client need Node 22, and "npm ci" in this directory.
package clients
