package gateway

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway/message"
	webpage "github.com/mcpgate/mcpgate/gateway/page"
)

// newLimitsPage renders the page's forms. Without limits_page there is no route.
func newLimitsPage(cfg *config.Gateway) ([]step, error) {
	if !cfg.LimitsPage {
		return nil, nil
	}
	published := publish(cfg)
	html, htmlErr := published.HTML()
	markdown, markdownErr := published.Markdown()
	data, dataErr := published.JSON()
	all := forms{
		newForm("text/html; charset=utf-8", html.Body),
		newForm("text/markdown; charset=utf-8", markdown),
		newForm(typeJSON, data),
	}
	return page(func(c *call) *refusal {
		html.Protect(c.w.Header())
		return all.answer(c)
	}), config.Wrap("limits_page", errors.Join(htmlErr, markdownErr, dataErr))
}

// publish picks from a configuration what anyone may know. It leaves out the
// names of limits and of reasons too, which may tell of a hidden tool or of Redis.
func publish(cfg *config.Gateway) *webpage.Limits {
	return &webpage.Limits{
		Endpoints: cfg.Paths,
		Docs:      cfg.Docs,
		SignIn:    publishSignIn(cfg),
		Rates:     publishRates(cfg),
		Sizes:     publishSizes(cfg),
		Headers:   publishHeaders(cfg),
		Errors:    publishErrors(cfg),
		Routes:    publishRoutes(cfg),
	}
}

func publishSignIn(cfg *config.Gateway) webpage.SignIn {
	s := webpage.SignIn{APIKey: hasKeys(cfg), Required: cfg.SignsIn() && (cfg.Keys == nil || !cfg.Keys.Optional)}
	if cfg.OAuth != nil {
		s.OAuth, s.Issuer, s.Scopes = true, cfg.OAuth.Issuer, cfg.OAuth.Scopes
	}
	return s
}

func publishRates(cfg *config.Gateway) []webpage.Rate {
	rates := []webpage.Rate{}
	add := func(unit webpage.Unit, l config.Limit) {
		tools, callable := publishTools(cfg, l.Tools)
		if l.Rate.IsOff() || l.Over == config.OverLog || !callable {
			return
		}
		if tools.Narrows() {
			unit, l.Methods = webpage.ToolCalls, nil
		}
		if !cfg.SignsIn() { // nobody has a plan, and callers are addresses
			if l.Plans = nil; l.Per != config.PerAll {
				l.Per = config.PerAddress
			}
		}
		rates = append(rates, webpage.Rate{
			Count: l.Rate.Count, Unit: unit, WindowSeconds: int(l.Rate.Window / time.Second),
			Per: l.Per, Methods: l.Methods, Tools: tools, Plans: l.Plans, Over: l.Over,
		})
	}
	for _, l := range cfg.Limits {
		add(webpage.Messages, l)
	}
	add(webpage.HTTPRequests, config.Limit{Rate: cfg.Burst.Rate, Per: config.PerAddress, Over: config.OverRefuse})
	add(webpage.OpenRequests, config.Limit{Rate: config.Rate{Count: cfg.MaxOpen.Count}, Per: config.PerCaller, Over: config.OverRefuse})
	return rates
}

// publishTools names only the tools that every caller sees: no pattern, none
// that is kept for a plan, and none under a lock, which may hide any of them.
// A rule is not callable if all its tools are hidden from everyone.
func publishTools(cfg *config.Gateway, globs config.Globs) (tools webpage.Tools, callable bool) {
	policy := &cfg.Tools
	for _, name := range globs {
		isReserved := func(p config.PlanTools) bool { return p.Tools.Match(name) }
		switch {
		case strings.ContainsAny(name, `*?[\`):
			tools.Unnamed = true
		case policy.Deny.Match(name), len(policy.Allow) > 0 && !policy.Allow.Match(name):
		case hasLock(cfg), slices.ContainsFunc(policy.Plans, isReserved):
			tools.Unnamed = true
		default:
			tools.Named = append(tools.Named, name)
		}
	}
	return tools, len(globs) == 0 || tools.Narrows()
}

func publishSizes(cfg *config.Gateway) webpage.Sizes {
	sizes := webpage.Sizes{Body: cfg.MaxBody, Batch: cfg.MaxBatch, ResultCharacters: cfg.MaxResult.Characters}
	for _, t := range cfg.Timeouts {
		if tools, callable := publishTools(cfg, t.Tools); callable {
			sizes.Timeouts = append(sizes.Timeouts, webpage.Timeout{Seconds: time.Duration(t.After).Seconds(), Tools: tools})
		}
	}
	return sizes
}

func publishHeaders(cfg *config.Gateway) (headers []webpage.Header) {
	sent := func(name, meaning string) { headers = append(headers, webpage.Header{Name: name, Meaning: meaning}) }
	replied := func(name, meaning string) {
		headers = append(headers, webpage.Header{Name: name, InReply: true, Meaning: meaning})
	}
	sent("Content-Type", "application/json, in UTF-8 and not compressed.")
	if cfg.Accept == config.AcceptStrict {
		sent("Accept", "Both application/json and text/event-stream.")
	} else {
		sent("Accept", "application/json and text/event-stream. With JSON alone you get no progress or questions from the server.")
	}
	if cfg.SignsIn() {
		sent("Authorization", "Bearer, a space, and your key or token.")
	}
	for _, mirror := range []struct{ name, of string }{
		{"MCP-Protocol-Version", "the revision"}, {"Mcp-Method", "the method"}, {"Mcp-Name", "the tool, prompt or resource"},
	} {
		sent(mirror.name, "From revision "+message.Modern+", "+mirror.of+" that the body names.")
	}
	if slices.ContainsFunc(cfg.Limits, func(l config.Limit) bool { return l.Over.Refuses() && !l.Rate.IsOff() }) {
		replied("RateLimit-Limit", "Your own count for the limit that is closest to running out.")
		replied("RateLimit-Remaining", "How much of it is left.")
		replied("RateLimit-Reset", "Seconds until room comes back.")
	}
	replied("Retry-After", "Seconds to wait before you try again.")
	return headers
}

func publishErrors(cfg *config.Gateway) (published []webpage.Error) {
	for _, r := range reasons {
		if !r.possible(cfg) {
			continue
		}
		e := webpage.Error{Status: r.status, Meaning: r.meaning, Remedy: r.remedy()}
		switch r.code {
		case plain:
			e.Word = r.name
		case toolError:
			e.ToolError = true
		default:
			e.Code = r.code
		}
		published = append(published, e)
	}
	return published
}

func (r *reason) remedy() webpage.Remedy {
	switch r {
	case noCredential, lacksScope:
		return webpage.SignInAgain
	case suspended, wrongOrigin:
		return webpage.AskOperator
	case noSession, shuttingDown:
		return webpage.Reconnect
	case badReply, timedOut:
		return webpage.RetryIfSafe
	case overToolLimit, toolsDown:
		return webpage.Wait
	}
	if r.status == http.StatusTooManyRequests || r.status >= http.StatusInternalServerError {
		return webpage.Wait
	}
	return webpage.ChangeRequest
}

func publishRoutes(cfg *config.Gateway) (published []webpage.Route) {
	for _, p := range cfg.Paths {
		published = append(published, webpage.Route{Methods: cfg.HTTPMethods, Path: p, Meaning: "The MCP endpoint."})
	}
	readOnly := func(served bool, path, meaning string) {
		if served {
			published = append(published, webpage.Route{Methods: []string{http.MethodGet}, Path: path, Meaning: meaning})
		}
	}
	base, ownsHost := strings.TrimSuffix(cfg.Paths[0], "/"), cfg.OtherPaths == config.OtherPathsRefuse
	readOnly(true, base+"/limits", "This page, as text/html, text/markdown or application/json, by Accept.")
	readOnly(cfg.ServerCard != nil, base+"/server-card", "The server card, which describes this service to directories.")
	readOnly(cfg.OAuth != nil, protectedResource+base, "Where OAuth clients learn how to sign in.")
	readOnly(ownsHost, "/health", "Whether the service is reachable. It is never limited.")
	readOnly(ownsHost && cfg.Docs != "", "/", "Leads to the setup page.")
	return published
}
