package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const bufferingFix = "turn off buffering and compression of text/event-stream in each proxy on the way (nginx: proxy_buffering off; Caddy: no response_buffers)."

// checkStream opens the streams that need no tool. They stay open, so a proxy
// that waits for the end of a reply never delivers their start.
func (e *exam) checkStream(ctx context.Context) error {
	if e.revision() == "" {
		return nil
	}
	var started bool
	var err error
	if e.modern != "" {
		started, err = e.startSubscription(ctx)
	}
	if e.legacy != "" && !started && err == nil {
		started, err = e.startStandaloneStream(ctx)
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		e.fault(fmt.Sprintf("An event stream did not start within %v, so something on the way holds it back.", e.Timeout), bufferingFix)
	case err != nil:
		return err
	case started:
		e.ok("An event stream starts at once.")
	case e.Tool == "":
		e.note("The server offers no stream to watch for buffering.", "To watch a slow tool's progress instead, add --call <tool>.")
	}
	return nil
}

// startSubscription waits for the acknowledgement that opens every subscription.
func (e *exam) startSubscription(ctx context.Context) (bool, error) {
	response, err := e.open(ctx, modernPost("subscriptions/listen", `"notifications":{"toolsListChanged":true},`))
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	if !isStream(response) {
		return false, nil
	}
	_, err = io.ReadFull(response.Body, make([]byte, 1))
	return err == nil, err
}

// startStandaloneStream waits only for the head, since a legacy GET stream may
// rightly stay silent.
func (e *exam) startStandaloneStream(ctx context.Context) (bool, error) {
	session, err := e.connect(ctx, e.legacy, nil)
	if err != nil {
		return false, err
	}
	defer session.Close()
	get := request{method: http.MethodGet}.with("Accept", eventStream).with("Mcp-Protocol-Version", e.legacy)
	if session.ID() != "" {
		get = get.with(sessionHeader, session.ID())
	}
	response, err := e.open(ctx, get)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	return isStream(response), nil
}

func isStream(response *http.Response) bool {
	return response.StatusCode == http.StatusOK && mediaType(response) == eventStream
}

// checkCall calls the tool that the operator named, and times its progress.
func (e *exam) checkCall(ctx context.Context) error {
	if e.Tool == "" {
		return nil
	}
	if e.revision() == "" {
		return errors.New("no handshake succeeded")
	}
	var progress arrivals
	session, err := e.connect(ctx, e.revision(), &mcp.ClientOptions{ProgressNotificationHandler: progress.record})
	if err != nil {
		return err
	}
	// The SDK learns from the list which arguments to mirror into headers.
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil || tool.Name == e.Tool {
			break
		}
	}
	call := &mcp.CallToolParams{Name: e.Tool}
	if len(e.Arguments) > 0 {
		call.Arguments = e.Arguments
	}
	call.SetProgressToken(clientName)

	began := time.Now()
	result, err := session.CallTool(ctx, call)
	took := time.Since(began)
	_ = session.Close() // waits for the progress handler

	// tooQuick is the shortest call in which held events stand out from network jitter.
	const tooQuick = 300 * time.Millisecond
	steps, first := progress.summary()
	switch {
	case err != nil:
		e.fault("Calling "+e.Tool+" fails: "+describe(err)+".", "check the tool's name, and give a slow one a longer --timeout.")
	case result.IsError:
		e.fault(e.Tool+" answers with an error: "+firstText(result), "pass what it needs with --arguments.")
	case steps < 2 || took < tooQuick:
		e.note(e.Tool+" answers, but with too little progress to show buffering.", "Call a tool that reports progress over a second or more.")
	case first.Sub(began) > took*9/10:
		e.fault(fmt.Sprintf("All %d progress events of %s came with its result, after %v, so something on the way holds them back.", steps, e.Tool, took.Round(time.Millisecond)), bufferingFix)
	default:
		e.ok(e.Tool + " answers, and its progress arrives as it is sent.")
	}
	return nil
}

// arrivals counts progress events, and keeps the time of the first.
type arrivals struct {
	mu    sync.Mutex
	count int
	first time.Time
}

func (a *arrivals) record(context.Context, *mcp.ProgressNotificationClientRequest) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.count++; a.count == 1 {
		a.first = time.Now()
	}
}

func (a *arrivals) summary() (count int, first time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.count, a.first
}

func firstText(result *mcp.CallToolResult) string {
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			return excerpt(text.Text)
		}
	}
	return "(no text)"
}
