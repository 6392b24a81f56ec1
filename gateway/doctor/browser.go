package doctor

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

const (
	// foreignHost is only ever a header's value; nothing looks it up.
	foreignHost = "mcpgate-doctor.invalid"
	// localPage is where the MCP Inspector runs.
	localPage = "http://localhost:6274"

	allowOrigin = "Access-Control-Allow-Origin"
)

// checkHost sends what a browser would after DNS rebinding.
func (e *exam) checkHost(ctx context.Context) error {
	answer, err := e.send(ctx, e.greeting.with("Host", foreignHost))
	switch {
	case err != nil:
		return err
	case answer.wantsSignIn():
		e.ok("A foreign Host gets no further than sign-in.")
	case !answer.admitted():
		e.ok("A foreign Host is not served.")
	case e.endpoint.Scheme == "https":
		e.note("Any Host is served. Over HTTPS the certificate stops DNS rebinding.", "See that plain HTTP is not served too.")
	default:
		e.fault("Any Host is served, so a web page can reach this server by DNS rebinding.", "put mcp_gateway in front, with your own names in hosts and no *.")
	}
	return nil
}

// checkOrigin uses a plain-HTTP page, since a public service may well be open
// to every HTTPS one.
func (e *exam) checkOrigin(ctx context.Context) error {
	answer, err := e.send(ctx, e.greeting.with("Origin", "http://"+foreignHost))
	switch {
	case err != nil:
		return err
	case answer.wantsSignIn():
		e.ok("A foreign Origin gets no further than sign-in.")
	case !answer.admitted():
		e.ok("A foreign Origin is refused.")
	default:
		e.fault("Any Origin is served, though MCP requires servers to check it.", "put mcp_gateway in front, and list your pages in origins.")
	}
	return nil
}

// checkCORS makes a page's two requests. A server need not serve pages, but one
// that sets out to must do all of it.
func (e *exam) checkCORS(ctx context.Context) error {
	const fix = "let mcp_gateway alone set CORS headers, with the page in origins."
	page, needed := cmp.Or(e.Origin, localPage), e.headersOfAPage()
	preflight, err := e.send(ctx, request{method: http.MethodOptions}.withoutCredentials().
		with("Origin", page).
		with("Access-Control-Request-Method", http.MethodPost).
		with("Access-Control-Request-Headers", strings.Join(needed, ",")))
	if err != nil {
		return err
	}
	answer, err := e.send(ctx, e.greeting.with("Origin", page))
	if err != nil {
		return err
	}

	invited := preflight.StatusCode/100 == 2 && allows(preflight, page)
	refused := unlisted(preflight, "Access-Control-Allow-Headers", needed)
	hidden := unlisted(answer, "Access-Control-Expose-Headers", headersForAPage(answer))
	switch {
	case len(answer.Header.Values(allowOrigin)) > 1 || len(preflight.Header.Values(allowOrigin)) > 1:
		e.fault(allowOrigin+" is sent twice, which browsers refuse.", fix)
	case !invited && !allows(answer, page) && e.Origin == "":
		e.note("A page at "+page+" cannot call this endpoint.", "To check a page of yours, add --origin.")
	case !invited:
		e.fault(fmt.Sprintf("The preflight from %s gets HTTP %d without leave to call.", page, preflight.StatusCode), fix)
	case len(refused) > 0:
		e.fault("The preflight does not allow "+strings.Join(refused, ", ")+".", fix)
	case !allows(answer, page):
		e.fault(fmt.Sprintf("The preflight passes, but the reply (HTTP %d) has no %s for %s.", answer.StatusCode, allowOrigin, page), fix)
	case len(hidden) > 0:
		e.fault("A page cannot read "+strings.Join(hidden, ", ")+", which Access-Control-Expose-Headers leaves out.", fix)
	default:
		e.ok("A page at " + page + " can call this endpoint and read its replies.")
	}
	return nil
}

// headersOfAPage are those that a client of this endpoint sends, as a browser lists them.
func (e *exam) headersOfAPage() []string {
	names := []string{"content-type", "mcp-protocol-version"}
	if e.baseline.wantsSignIn() || e.Header.Get("Authorization") != "" {
		names = append(names, "authorization")
	}
	if e.baseline.Header.Get(sessionHeader) != "" {
		names = append(names, "mcp-session-id")
	}
	if e.modern != "" {
		names = append(names, "mcp-method", "mcp-name")
	}
	slices.Sort(names)
	return names
}

// headersForAPage are those of answer that a client must read to go on.
func headersForAPage(answer *reply) []string {
	return slices.DeleteFunc([]string{sessionHeader, "WWW-Authenticate"}, func(name string) bool {
		return answer.Header.Get(name) == ""
	})
}

func allows(answer *reply, page string) bool {
	allowed := answer.Header.Get(allowOrigin)
	return allowed == "*" || allowed == page
}

// unlisted returns the names that a list header leaves out. As in browsers, *
// stands for every name but Authorization.
func unlisted(answer *reply, header string, names []string) []string {
	listed := strings.FieldsFunc(strings.ToLower(strings.Join(answer.Header.Values(header), ",")), func(r rune) bool {
		return r == ',' || r == ' ' || r == '\t'
	})
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		name = strings.ToLower(name)
		return slices.Contains(listed, name) || slices.Contains(listed, "*") && name != "authorization"
	})
}
