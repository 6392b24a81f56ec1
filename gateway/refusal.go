package gateway

import (
	"fmt"
	"net/http"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway/message"
)

// reason is one way in which the gateway answers in the upstream's place.
type reason struct {
	// name is the outcome in logs and metrics, and the word in a plain body.
	name   string
	status int
	// code is the JSON-RPC error's, or else plain or toolError.
	code int
	// meaning explains it on the limits page, if possible says that it can happen.
	meaning  string
	possible func(*config.Gateway) bool
}

// The shapes of a refusal that is not a JSON-RPC error.
const (
	plain     = 0 // {"error":…,"error_description":…}
	toolError = 1 // a result with isError
)

// reasons lists every reason, in the order of the checks.
var reasons []*reason

// Codes of our own are -(31000 + status), outside the range that JSON-RPC reserves.
var (
	overBurst     = define("too_many_requests", 429, plain, "Too many HTTP requests from your address in a moment. Wait for Retry-After.", hasBurst)
	formPost      = define("form_post", 403, -31403, "The body is a web form. Send application/json.", always)
	switchedOff   = define("switched_off", 503, -31503, "The operator has switched the service off. Wait for Retry-After.", always)
	wrongMethod   = define("method_not_allowed", 405, plain, "The path does not take this HTTP method. Allow lists those it does.", always)
	wrongHost     = define("invalid_host", 403, -32000, "The Host header is not a name of this service.", always)
	noCredential  = define("unauthenticated", 401, -31401, "The key or token is missing, unknown or expired.", (*config.Gateway).SignsIn)
	suspended     = define("suspended", 403, -31403, "The key's account is suspended.", hasKeys)
	lacksScope    = define("insufficient_scope", 403, -31403, "The token lacks a required scope.", hasScopes)
	unverifiable  = define("unverifiable", 503, -31503, "The key or token cannot be verified now. Wait for Retry-After.", (*config.Gateway).SignsIn)
	wrongType     = define("unsupported_media_type", 415, -31415, "The body is not application/json in UTF-8, or is compressed.", always)
	tooLarge      = define("too_large", 413, -31413, "The body is larger than the limit.", always)
	wrongOrigin   = define("invalid_origin", 403, -31403, "Pages on this origin may not call the service.", always)
	notAcceptable = define("not_acceptable", 406, -32000, "Accept must list application/json and text/event-stream.", always)
	tooManyOpen   = define("too_many_open", 429, -31429, "You have too many requests and streams open. Close some.", hasMaxOpen)
	overLimit     = define("rate_limited", 429, -31429, "You are over a limit, and the request cost nothing. Wait for Retry-After.", always)
	overToolLimit = define("tool_limited", 200, toolError, "You are over a tool's limit. The text says how long to wait.", hasToolErrorLimit)
	cannotCount   = define("redis_down", 503, -31503, "Limits cannot be counted now. Wait for Retry-After.", refusesWithoutRedis)
	noRoom        = define("overloaded", 503, -31503, "Too many large bodies are in flight. Wait for Retry-After.", always)
	tooSlow       = define("request_timeout", 408, -31408, "The body did not arrive within 30 seconds.", always)
	notJSON       = define("parse_error", 400, message.CodeNotJSON, "The body is not JSON in UTF-8.", always)
	notJSONRPC    = define("invalid_request", 400, message.CodeInvalidRequest, "The body is not JSON-RPC, is ambiguous, or is a batch that cannot be admitted.", always)
	badEnvelope   = define("invalid_envelope", 400, message.CodeInvalidParams, "A "+message.Modern+" request lacks its _meta envelope.", always)
	badMirror     = define("header_mismatch", 400, message.CodeHeaderMismatch, "MCP-Protocol-Version, Mcp-Method or Mcp-Name is missing or unlike the body.", always)
	noSession     = define("unknown_session", 404, -31404, "The session is not yours, or no longer exists. Initialize again.", wrapsSessions)
	hiddenTool    = define("unknown_tool", 200, message.CodeInvalidParams, "No such tool is offered to you.", hidesTools)
	badInput      = define("invalid_input", 200, toolError, "The arguments do not fit the tool's schema. The text says what is allowed.", validates)
	noCatalogue   = define("no_catalogue", 503, -31503, "The server's tools cannot be checked now. Wait for Retry-After.", hasLock)
	unreachable   = define("upstream_unreachable", 502, -31502, "The server behind the gateway cannot be reached. Wait for Retry-After.", always)
	toolsDown     = define("upstream_down", 200, toolError, "The server cannot be reached, and lists no tools meanwhile.", downAsToolError)
	badReply      = define("upstream_failed", 502, -31502, "The server's reply broke off or was unusable. The call may have run.", always)
	timedOut      = define("timeout", 504, -31504, "The server took too long. The call may have run.", hasTimeout)
	largeResult   = define("result_too_large", 200, toolError, "The result was too long to return. The text says how to ask for less.", hasMaxResult)
	shuttingDown  = define("shutting_down", 503, -31503, "The gateway is restarting. Connect again.", always)
	notFound      = define("not_found", 404, plain, "There is nothing at this path.", always)
)

func define(name string, status, code int, meaning string, possible func(*config.Gateway) bool) *reason {
	r := &reason{name: name, status: status, code: code, meaning: meaning, possible: possible}
	reasons = append(reasons, r)
	return r
}

func always(*config.Gateway) bool            { return true }
func hasBurst(g *config.Gateway) bool        { return !g.Burst.Rate.IsOff() }
func hasMaxOpen(g *config.Gateway) bool      { return g.MaxOpen.Count != config.Off }
func hasKeys(g *config.Gateway) bool         { return g.Keys != nil }
func hasScopes(g *config.Gateway) bool       { return g.OAuth != nil && len(g.OAuth.Scopes) > 0 }
func hasLock(g *config.Gateway) bool         { return g.Tools.Lock != "" }
func hasTimeout(g *config.Gateway) bool      { return len(g.Timeouts) > 0 }
func hasMaxResult(g *config.Gateway) bool    { return g.MaxResult.Characters > 0 }
func validates(g *config.Gateway) bool       { return g.Tools.Validate || len(g.Tools.Schemas) > 0 }
func wrapsSessions(g *config.Gateway) bool   { return g.SignsIn() || len(g.Upstreams) > 1 }
func downAsToolError(g *config.Gateway) bool { return g.UpstreamDown == config.UpstreamDownToolError }

func hidesTools(g *config.Gateway) bool {
	return hasLock(g) || len(g.Tools.Allow)+len(g.Tools.Deny)+len(g.Tools.Plans) > 0
}

func refusesWithoutRedis(g *config.Gateway) bool {
	return g.Redis != nil && g.Redis.WhenDown == config.WhenDownRefuse
}

func hasToolErrorLimit(g *config.Gateway) bool {
	for _, l := range g.Limits {
		if l.Over == config.OverToolError && !l.Rate.IsOff() {
			return true
		}
	}
	return false
}

// refusal is a reason with the particulars of one request.
//
// Its text says what to change. Unless they are true of it, it avoids "404",
// "405", "Not Found" and "Unauthorized": mcp-remote acts on those words
// wherever it finds them.
type refusal struct {
	*reason
	text string
	// retryAfter is in seconds, and zero for no Retry-After.
	retryAfter int
	// allow and challenge are the Allow and WWW-Authenticate headers.
	allow, challenge string
	// cause is what went wrong with the upstream, for the log alone.
	cause error
}

func (r *reason) because(text string) *refusal { return &refusal{reason: r, text: text} }

func (r *reason) becausef(format string, args ...any) *refusal {
	return r.because(fmt.Sprintf(format, args...))
}

func (r *refusal) wait(seconds int) *refusal {
	r.retryAfter = seconds
	return r
}

func (r *refusal) after(cause error) *refusal {
	r.cause = cause
	return r
}

func refuseFault(f *message.Fault) *refusal {
	if f == nil {
		return nil
	}
	for _, r := range []*reason{notJSON, badEnvelope, badMirror} {
		if r.code == f.Code {
			return r.because(f.Text)
		}
	}
	return notJSONRPC.because(f.Text)
}

func refuseMethod(method, allow, docs string) *refusal {
	r := wrongMethod.becausef("This path does not take %s; use %s.", message.Clip(method), allow)
	if method == http.MethodGet {
		r.text += " An MCP client calls it with POST."
	}
	if docs != "" {
		r.text += " Setup is explained at " + docs
	}
	r.allow = allow
	return r
}
