// Package config holds the gateway's settings as plain data, with their
// defaults, units and validation. The JSON form of [Gateway] is the real
// configuration; the Caddyfile only translates into it.
package config

// Gateway is everything that one mcp_gateway directive says.
type Gateway struct {
	// Name scopes counters, keys and the switch, and labels metrics.
	// Required with Redis. Default: "default".
	Name string `json:"name,omitempty"`

	// Upstreams are replicas of one MCP server, each a host:port, an http://
	// or https:// URL, or unix//path.
	Upstreams []string `json:"upstreams,omitempty"`
	// UpstreamHost is the Host sent upstream. Default: the upstream's own.
	UpstreamHost string `json:"upstream_host,omitempty"`
	// UpstreamHeaders are set on every request to the upstream.
	UpstreamHeaders []Header `json:"upstream_headers,omitempty"`

	// Paths are the endpoints. Default: /mcp.
	Paths []string `json:"paths,omitempty"`
	// OtherPaths says who answers the rest of the site. Default: refuse.
	OtherPaths OtherPaths `json:"other_paths,omitempty"`
	// Hosts are the allowed Host names. Default: the site's names, localhost
	// and IP literals.
	Hosts []string `json:"hosts,omitempty"`
	// Origins are the allowed Origins: self, loopback, https or an exact
	// origin. Default: self and loopback.
	Origins []string `json:"origins,omitempty"`
	// HTTPMethods are the methods that an endpoint takes. Default: POST, GET
	// and DELETE.
	HTTPMethods []string `json:"http_methods,omitempty"`
	// Accept says what becomes of an incomplete Accept header. Default: repair.
	Accept Accept `json:"accept,omitempty"`

	// MaxBody bounds the bytes read from one request. Default: 4MiB.
	MaxBody Size `json:"max_body,omitempty"`
	// MaxBatch bounds the messages in a batch; off refuses every batch.
	// Default: 16.
	MaxBatch Count `json:"max_batch,omitempty"`
	// MaxOpen bounds one caller's open requests on one instance. Default: 1000.
	MaxOpen MaxOpen `json:"max_open,omitzero"`
	// Burst bounds one address's HTTP requests on one instance. Default: 200/1s.
	Burst Burst `json:"burst,omitzero"`
	// Limits count messages. The one named "requests" always exists, and
	// defaults to 600/1m.
	Limits []Limit `json:"limits,omitempty"`
	// Redis shares counters, keys and the switch between instances.
	// Default: none, and counters live in memory.
	Redis *Redis `json:"redis,omitempty"`

	// Keys asks callers for an API key.
	Keys *Keys `json:"keys,omitempty"`
	// OAuth verifies tokens, or leaves OAuth to the upstream.
	OAuth *OAuth `json:"oauth,omitempty"`

	// Tools hides tools and validates their input.
	Tools Tools `json:"tools,omitzero"`
	// MaxResult bounds what a model would read of one tool result.
	MaxResult MaxResult `json:"max_result,omitzero"`
	// CacheLists is how long list results are answered from memory.
	CacheLists Duration `json:"cache_lists,omitempty"`
	// UpstreamDown says how an unreachable upstream is reported. Default: error.
	UpstreamDown UpstreamDown `json:"upstream_down,omitempty"`
	// Timeouts bound how long the upstream may take over a call.
	Timeouts []Timeout `json:"timeouts,omitempty"`

	// Docs is the URL of the setup page for the people who call this server.
	Docs string `json:"docs,omitempty"`
	// Health shapes the reply to /health.
	Health Health `json:"health,omitzero"`
	// ServerCard is served under each endpoint, at server-card.
	ServerCard *ServerCard `json:"server_card,omitempty"`
	// LimitsPage serves this deployment's limits under each endpoint, at limits.
	LimitsPage bool `json:"limits_page,omitempty"`
	// SwitchedOff refuses every call, and "mcp on" cannot lift it.
	SwitchedOff *SwitchedOff `json:"switched_off,omitempty"`
}

// SignsIn reports whether the gateway itself verifies credentials.
func (g *Gateway) SignsIn() bool {
	return g.Keys != nil || g.OAuth != nil && !g.OAuth.Upstream
}

// Header is one request header. Its value may be a secret.
type Header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// OtherPaths is the choice of who answers paths that are not the gateway's.
type OtherPaths string

// The values of [OtherPaths].
const (
	OtherPathsRefuse OtherPaths = "refuse"
	OtherPathsNext   OtherPaths = "next"
)

// Accept is the choice of how exactly clients must word their Accept header.
type Accept string

// The values of [Accept].
const (
	AcceptRepair Accept = "repair"
	AcceptStrict Accept = "strict"
)

// The rules of [Gateway.Origins] that are not an exact origin.
const (
	OriginSelf     = "self"
	OriginLoopback = "loopback"
	OriginHTTPS    = "https"
)

// UpstreamDown is the choice of how an unreachable upstream is reported.
type UpstreamDown string

// The values of [UpstreamDown].
const (
	UpstreamDownError     UpstreamDown = "error"
	UpstreamDownToolError UpstreamDown = "tool_error"
)

// Tools says which tools callers see, and what input they take.
type Tools struct {
	// Allow hides every tool that it does not match. Default: all are allowed.
	Allow Globs `json:"allow,omitempty"`
	// Deny hides the tools that it matches, and wins over Allow.
	Deny Globs `json:"deny,omitempty"`
	// Plans reserve tools for keys on a plan.
	Plans []PlanTools `json:"plans,omitempty"`
	// Validate checks arguments against the upstream's own inputSchema.
	Validate bool `json:"validate,omitempty"`
	// Schemas check arguments against files, for bounds that the server lacks.
	Schemas []ToolSchema `json:"schemas,omitempty"`
	// Lock is a file that pins each tool; a new or changed tool is hidden.
	Lock string `json:"lock,omitempty"`
}

// PlanTools reserves tools for one plan. Several plans may name the same tool.
type PlanTools struct {
	Plan  string `json:"plan"`
	Tools Globs  `json:"tools"`
}

// ToolSchema names a JSON Schema file for one tool's arguments.
type ToolSchema struct {
	Tool string `json:"tool"`
	File string `json:"file"`
}

// MaxResult bounds a tool result.
type MaxResult struct {
	Characters int `json:"characters,omitempty"`
	// Advice tells the model what to do instead. Default: ask for less.
	Advice string `json:"advice,omitempty"`
}

// Timeout bounds calls of Tools, or with no Tools every other request.
type Timeout struct {
	After Duration `json:"after"`
	Tools Globs    `json:"tools,omitempty"`
}

// Health shapes the reply to /health.
type Health struct {
	// Version defaults to mcpgate's own.
	Version string `json:"version,omitempty"`
	// Protocol defaults to the newest revision that mcpgate knows.
	Protocol string `json:"protocol,omitempty"`
	As       []Form `json:"as,omitempty"`
}

// ServerCard names the file that describes the server to directories.
type ServerCard struct {
	File string `json:"file"`
	As   []Form `json:"as,omitempty"`
}

// Form is another rendering of a page, for clients whose Accept names Type.
type Form struct {
	Type string `json:"type"`
	File string `json:"file"`
}

// SwitchedOff is the kill switch, set in configuration.
type SwitchedOff struct {
	// RetryAfter is the wait to announce. Default: 1h.
	RetryAfter Duration `json:"retry_after,omitempty"`
}
