package doctor

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/mcpgate/mcpgate/config"
)

// checkEndpoint looks for a handshake that gets an MCP reply, or a 401.
func (e *exam) checkEndpoint(ctx context.Context) error {
	greeting := initialize
	answer, err := e.send(ctx, greeting)
	if err == nil && e.onlyMovesSlash(answer.redirect()) {
		twin := slashTwin(e.endpoint)
		e.fault(fmt.Sprintf("%s redirects to %s, and not every client follows with its body and credentials.", e.endpoint.Path, shown(answer.redirect())), slashFix)
		e.endpoint = twin
		answer, err = e.send(ctx, greeting)
	}
	if err == nil && !answer.admitted() && !answer.wantsSignIn() {
		// A server of the modern era alone refuses initialize.
		if second, err := e.send(ctx, discover); err == nil && second.admitted() {
			greeting, answer = discover, second
		}
	}

	switch {
	case err != nil:
		e.fault("Nothing answers: "+describe(err)+".", "check the scheme, host and port, the certificate, and that the server runs.")
		return nil
	case answer.admitted():
		e.ok("The endpoint answers.")
	case answer.wantsSignIn() && e.Header.Get("Authorization") != "":
		e.fault(fmt.Sprintf("The credential is refused with %s.", answer), `pass a current one, as --header "Authorization: Bearer <key>".`)
	case answer.wantsSignIn():
		e.note("The endpoint asks for sign-in, so handshakes, tools and streams are not checked.", `To check them, add --header "Authorization: Bearer <key>".`)
	default:
		e.explainRefusal(answer)
		return nil
	}
	e.greeting, e.baseline = greeting, answer
	return nil
}

var mentionsHost = regexp.MustCompile(`(?i)\bhost\b`)

func (e *exam) explainRefusal(answer *reply) {
	what := fmt.Sprintf("A handshake gets %s.", answer)
	switch status := answer.StatusCode; {
	case answer.redirect() != nil:
		e.fault("The endpoint redirects to "+shown(answer.redirect())+".", "give clients the final URL, and examine that one.")
	case status == http.StatusMisdirectedRequest,
		(status == http.StatusForbidden || status == http.StatusBadRequest) && mentionsHost.Match(answer.body):
		e.fault(fmt.Sprintf("The Host is refused with %s.", answer),
			"name a Host that the server accepts, like upstream_host localhost:3000; if it is the gateway that refuses, add the public name to hosts.")
	case status == http.StatusTooManyRequests:
		e.fault(what, "wait for the rate limit, or raise it so that a handshake fits.")
	case status == http.StatusForbidden:
		e.fault(what, "pass a credential that may use this endpoint, with --header.")
	case status >= http.StatusInternalServerError:
		e.fault(what, "see that the server runs and that the gateway reaches it and is switched on; mcp status shows both.")
	default:
		e.fault(fmt.Sprintf("A handshake gets %s, which is no MCP reply.", answer), "check the path. Streamable HTTP is usually at /mcp, and the older /sse transport is retired.")
	}
}

const slashFix = "serve the path with and without its last slash, as mcp_gateway does."

// checkSlash tries the URL as people mistype it.
func (e *exam) checkSlash(ctx context.Context) error {
	if strings.Trim(e.endpoint.Path, "/") == "" {
		return nil
	}
	twin := slashTwin(e.endpoint)
	answer, err := e.send(ctx, e.greeting.at(twin))
	if err != nil {
		return err
	}
	target := answer.redirect()
	switch {
	case target == nil && answer.StatusCode == e.baseline.StatusCode:
		e.ok(twin.Path + " is the same endpoint, with no redirect.")
	case target == nil:
		e.note(fmt.Sprintf("%s gets HTTP %d.", twin.Path, answer.StatusCode), "Clients must be given the path exactly.")
	case !e.isOwn(target):
		e.fault(fmt.Sprintf("%s redirects to %s, another origin, which looks like the server's address behind its proxy.", twin.Path, shown(target)), slashFix)
	case answer.StatusCode != http.StatusTemporaryRedirect && answer.StatusCode != http.StatusPermanentRedirect:
		e.fault(fmt.Sprintf("%s redirects with %d, which turns a POST into a GET.", twin.Path, answer.StatusCode), slashFix)
	default:
		e.note(fmt.Sprintf("%s redirects to %s, which not every client follows.", twin.Path, shown(target)), "Clients must be given the path exactly.")
	}
	return nil
}

// slashTwin is u with its last slash added or dropped.
func slashTwin(u *url.URL) *url.URL {
	if strings.HasSuffix(u.Path, "/") {
		return u.JoinPath(".")
	}
	return u.JoinPath("/")
}

func (e *exam) onlyMovesSlash(target *url.URL) bool {
	return target != nil && target.Path != e.endpoint.Path && target.Path == slashTwin(e.endpoint).Path
}

// isOwn reports whether u is on the endpoint's origin, as clients know it.
func (e *exam) isOwn(u *url.URL) bool {
	own, _ := config.ParseOrigin(e.endpoint.Scheme + "://" + cmp.Or(e.Header.Get("Host"), e.endpoint.Host))
	other, ok := config.ParseOrigin(u.Scheme + "://" + u.Host)
	return ok && own == other
}

// shown leaves out the query, which may hold a secret.
func shown(u *url.URL) string {
	return excerpt((&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String())
}
