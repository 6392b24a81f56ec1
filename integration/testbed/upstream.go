package testbed

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
)

// Upstream is a scripted MCP server, for the faults that real ones will not
// produce on demand and for seeing exactly what the gateway sends.
type Upstream struct {
	*httptest.Server
	Address string

	mu   sync.Mutex
	seen []*Exchange
}

// Exchange is one request to an [Upstream].
type Exchange struct {
	http.ResponseWriter
	Request *http.Request
	Body    string
}

// StartUpstream answers each request with behave, such as [AsJSON].
func StartUpstream(t T, behave func(*Exchange)) *Upstream {
	u := NewUpstream(t, behave)
	u.Start()
	return u
}

// NewUpstream returns an upstream that is yet to be started.
func NewUpstream(t T, behave func(*Exchange)) *Upstream {
	u := &Upstream{}
	u.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		x := &Exchange{ResponseWriter: w, Request: r, Body: string(body)}
		u.mu.Lock()
		u.seen = append(u.seen, x)
		u.mu.Unlock()
		behave(x)
	}))
	u.Address = u.Listener.Addr().String()
	t.Cleanup(u.Stop)
	return u
}

// Stop closes the listener and cuts every connection.
func (u *Upstream) Stop() {
	_ = u.Listener.Close()
	u.CloseClientConnections()
}

// Seen returns the requests so far whose body holds text.
func (u *Upstream) Seen(text string) []*Exchange {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(u.seen), func(x *Exchange) bool { return !strings.Contains(x.Body, text) })
}

// Calls returns the requests so far that call a tool.
func (u *Upstream) Calls() []*Exchange { return u.Seen("tools/call") }

// Tools is the result of tools/list.
const Tools = `{"tools":[{"name":"echo","inputSchema":{"type":"object"}},{"name":"admin_wipe","inputSchema":{"type":"object"}},` +
	`{"name":"search","inputSchema":{"type":"object","required":["query"],"properties":{"query":{"type":"string"},"mode":{"type":"string","x-mcp-header":"How"}}}}],"x-new":1.50}`

// Answer is what an ordinary legacy server would reply, or "" if it owes
// nothing. A tool says its argument "say", "times" times.
func (x *Exchange) Answer() string {
	var batch []json.RawMessage
	if json.Unmarshal([]byte(x.Body), &batch) != nil {
		return answer([]byte(x.Body))
	}
	var answers []string
	for _, m := range batch {
		if a := answer(m); a != "" {
			answers = append(answers, a)
		}
	}
	return "[" + strings.Join(answers, ",") + "]"
}

func answer(data []byte) string {
	var m struct {
		ID     json.RawMessage
		Method string
		Params struct {
			Arguments struct {
				Say   string
				Times int
			}
		}
	}
	if _ = json.Unmarshal(data, &m); m.ID == nil || m.Method == "" {
		return ""
	}
	outcome := `"error":{"code":-32601,"message":"no such method"}`
	switch m.Method {
	case "initialize":
		outcome = `"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"scripted","version":"1"}}`
	case "ping":
		outcome = `"result":{}`
	case "tools/list":
		outcome = `"result":` + Tools
	case "tools/call":
		outcome = `"result":{"content":[{"type":"text","text":"` + strings.Repeat(m.Params.Arguments.Say, max(m.Params.Arguments.Times, 1)) + `"}]}`
	}
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,%s}`, m.ID, outcome)
}

// AsJSON answers in JSON, and has no GET stream.
func AsJSON(x *Exchange) {
	switch answer := x.Answer(); {
	case x.Request.Method != http.MethodPost:
		x.WriteHeader(http.StatusMethodNotAllowed)
	case answer == "":
		x.WriteHeader(http.StatusAccepted)
	default:
		x.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(x, answer)
	}
}

// AsEvents answers in an event stream, and holds a GET stream open in silence.
func AsEvents(x *Exchange) {
	switch answer := x.Answer(); {
	case x.Request.Method == http.MethodGet:
		x.Stream("")
		x.Stall()
	case answer == "":
		AsJSON(x)
	default:
		x.Stream(Event(answer))
	}
}

// Event writes a message as one event.
func Event(message string) string { return "event: message\ndata: " + message + "\n\n" }

// Stream sends each piece of an event stream at once.
func (x *Exchange) Stream(pieces ...string) {
	x.Header().Set("Content-Type", "text/event-stream")
	for _, piece := range pieces {
		_, _ = io.WriteString(x, piece)
		_ = http.NewResponseController(x.ResponseWriter).Flush()
	}
}

// Stall waits until the gateway hangs up.
func (x *Exchange) Stall() { <-x.Request.Context().Done() }

// Break cuts the connection where it is.
func (x *Exchange) Break() { panic(http.ErrAbortHandler) }

// Raw writes text in place of a reply, and then cuts the connection.
func (x *Exchange) Raw(text string) {
	if conn, _, err := http.NewResponseController(x.ResponseWriter).Hijack(); err == nil {
		_, _ = io.Copy(conn, bytes.NewBufferString(text))
		_ = conn.Close()
	}
}
