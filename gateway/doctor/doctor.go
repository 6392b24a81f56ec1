// Package doctor probes an MCP endpoint as clients would, and names each fault
// with its fix. It talks to that endpoint's host alone, calls no tool unless
// asked, and ends every session that it opens.
package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/mcpgate/mcpgate/config"
)

// DefaultTimeout is how long one check may take.
const DefaultTimeout = 10 * time.Second

// Options says what to examine. Only URL is required.
type Options struct {
	URL string
	// Header is sent with each request that a signed-in client would make.
	Header http.Header
	// Origin is a web page that must be able to call the endpoint.
	Origin string
	// KeptHeaders have _ or . in their names, and Caddy is told to expect them.
	KeptHeaders []string
	// Tool is called once with Arguments, to see when its progress arrives.
	Tool      string
	Arguments json.RawMessage
	// Timeout bounds each check.
	Timeout time.Duration
}

// checks run in this order, and later ones use what earlier ones learned.
// One that returns an error could not reach a verdict.
var checks = []struct {
	name string
	run  func(*exam, context.Context) error
}{
	{"endpoint", (*exam).checkEndpoint},
	{"legacy", (*exam).checkLegacy},
	{"modern", (*exam).checkModern},
	{"host", (*exam).checkHost},
	{"origin", (*exam).checkOrigin},
	{"cors", (*exam).checkCORS},
	{"slash", (*exam).checkSlash},
	{"oauth", (*exam).checkOAuth},
	{"headers", (*exam).checkHeaderNames},
	{"stream", (*exam).checkStream},
	{"call", (*exam).checkCall},
}

// exam is one run against one endpoint.
type exam struct {
	Options
	endpoint *url.URL
	wire     *wire

	// greeting is a handshake that the endpoint takes, and baseline its reply,
	// against which the replies to altered requests are judged. Without them
	// there is nothing to examine.
	greeting request
	baseline *reply
	// legacy and modern are the revisions that each era's handshake settled on.
	legacy, modern string

	// findings are those of the check that is running.
	findings []Finding
}

// Examine passes each finding to report as its check ends. It returns an error
// only for wrong options, or when ctx ends.
func Examine(ctx context.Context, options Options, report func(Finding)) error {
	endpoint, err := options.validate()
	if err != nil {
		return err
	}
	options.Timeout = cmp.Or(options.Timeout, DefaultTimeout)
	e := &exam{Options: options, endpoint: endpoint, wire: newWire(options.Header)}
	defer e.wire.CloseIdleConnections()

	for _, check := range checks {
		findings := e.run(ctx, check.run)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		for _, finding := range findings {
			finding.Check = check.name
			report(finding)
		}
		if e.baseline == nil {
			break
		}
	}
	return nil
}

func (e *exam) run(ctx context.Context, check func(*exam, context.Context) error) []Finding {
	ctx, cancel := context.WithTimeout(ctx, e.Timeout)
	defer cancel()
	e.findings = nil
	err := check(e, ctx)
	switch limited := e.wire.limited.Swap(false); {
	case limited && e.baseline != nil:
		e.findings = nil
		e.note("Not checked: the endpoint's rate limit refused the probe.", "Run this again once the limit has room.")
	case err != nil:
		e.note("Not checked: "+describe(err)+".", "")
	}
	return e.findings
}

func (o *Options) validate() (*url.URL, error) {
	endpoint, err := url.Parse(o.URL)
	_, isOrigin := config.ParseOrigin(o.Origin)
	switch {
	case err != nil || endpoint.Hostname() == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https":
		return nil, errors.New("that is not a URL; write a whole one, like https://mcp.example.com/mcp")
	case endpoint.User != nil:
		return nil, errors.New("the URL holds a password; send it with --header instead")
	case o.Origin != "" && !isOrigin:
		return nil, errors.New("that is not an origin; write one like https://app.example.com, with no path")
	case len(o.Arguments) > 0 && o.Tool == "":
		return nil, errors.New("arguments need a tool; name one with --call")
	case len(o.Arguments) > 0 && json.Unmarshal(o.Arguments, new(struct{})) != nil:
		return nil, errors.New(`the arguments are not a JSON object; write one like {"query":"ocean"}`)
	case o.Timeout < 0:
		return nil, errors.New("the timeout is negative; write one like 10s")
	}
	return endpoint, nil
}
