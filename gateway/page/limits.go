package page

import (
	"bytes"
	"encoding/json"
	"html/template"

	"github.com/mcpgate/mcpgate/config"
)

// Limits is all that the limits page says, and its JSON form. Anyone may read it.
type Limits struct {
	Endpoints []string `json:"endpoints"`
	Docs      string   `json:"docs,omitempty"`
	SignIn    SignIn   `json:"sign_in"`
	Rates     []Rate   `json:"limits"`
	Sizes     Sizes    `json:"sizes"`
	Headers   []Header `json:"headers"`
	Errors    []Error  `json:"errors"`
	Routes    []Route  `json:"routes"`
}

// SignIn is the ways in which a caller may say who it is.
type SignIn struct {
	Required bool `json:"required"`
	APIKey   bool `json:"api_key"`
	OAuth    bool `json:"oauth"`
	// Issuer is empty where the MCP server does its own OAuth.
	Issuer string   `json:"issuer,omitempty"`
	Scopes []string `json:"scopes,omitempty"`
}

// Rate is one allowance.
type Rate struct {
	Count config.Count `json:"count"`
	Unit  Unit         `json:"unit"`
	// WindowSeconds is zero for a count of what is in flight at once.
	WindowSeconds int        `json:"window_seconds,omitempty"`
	Per           config.Per `json:"per"`
	Methods       []string   `json:"methods,omitempty"`
	Tools
	Plans []config.PlanCount `json:"plans,omitempty"`
	Over  config.Over        `json:"over"`
}

// Unit is what a [Rate] counts.
type Unit string

// The values of [Unit].
const (
	Messages     Unit = "messages"
	ToolCalls    Unit = "tool_calls"
	HTTPRequests Unit = "http_requests"
	OpenRequests Unit = "open_requests"
)

// Tools narrows a rate or a timeout. The zero value does not narrow it.
type Tools struct {
	Named []string `json:"tools,omitempty"`
	// Unnamed says that it covers tools which the page may not name.
	Unnamed bool `json:"other_tools,omitempty"`
}

// Sizes bounds one request and its reply.
type Sizes struct {
	Body             config.Size  `json:"body_bytes"`
	Batch            config.Count `json:"batch_messages"`
	ResultCharacters int          `json:"result_characters,omitempty"`
	Timeouts         []Timeout    `json:"timeouts,omitempty"`
}

// Timeout is the longest that a call may take.
type Timeout struct {
	Seconds float64 `json:"seconds"`
	Tools
}

// Header is one that a caller sends, or one that it is sent.
type Header struct {
	Name    string `json:"name"`
	InReply bool   `json:"in_reply"`
	Meaning string `json:"meaning"`
}

// Error is one refusal. Exactly one of Code, Word and ToolError says how it looks.
type Error struct {
	Status int `json:"status"`
	// Code is the JSON-RPC error's.
	Code int `json:"code,omitempty"`
	// Word is the "error" member of a body that is not JSON-RPC.
	Word      string `json:"error,omitempty"`
	ToolError bool   `json:"tool_error,omitempty"`
	Meaning   string `json:"meaning"`
	Remedy    Remedy `json:"remedy"`
}

// Remedy is what a caller should do about an [Error].
type Remedy string

// The values of [Remedy].
const (
	Wait          Remedy = "wait"
	ChangeRequest Remedy = "change_request"
	SignInAgain   Remedy = "sign_in"
	Reconnect     Remedy = "reconnect"
	RetryIfSafe   Remedy = "retry_if_safe"
	AskOperator   Remedy = "ask_operator"
)

// Route is one path that answers.
type Route struct {
	Methods []string `json:"methods"`
	Path    string   `json:"path"`
	Meaning string   `json:"meaning"`
}

// HTML is the page for browsers.
func (l *Limits) HTML() (Document, error) {
	return render("limits.html", contents{Style: template.CSS(inline("base.css", "limits.css")), Limits: l})
}

// Markdown is the page for models and terminals.
func (l *Limits) Markdown() ([]byte, error) {
	var body bytes.Buffer
	err := markdown.Execute(&body, l)
	return body.Bytes(), err
}

// JSON is the page for programs.
func (l *Limits) JSON() ([]byte, error) { return json.MarshalIndent(l, "", "  ") }
