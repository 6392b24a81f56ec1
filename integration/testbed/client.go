package testbed

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// Modern is the revision whose requests carry an envelope and mirrored headers.
const Modern = "2026-07-28"

// Envelope is the least _meta member of a modern request.
const Envelope = `"_meta":{"io.modelcontextprotocol/protocolVersion":"` + Modern + `","io.modelcontextprotocol/clientCapabilities":{}}`

// Hello is a legacy initialize request.
const Hello = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"some-editor","version":"1"}}}`

// Request writes a request with id 7, from the members of its params.
func Request(method string, params ...string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":7,"method":%q,"params":{%s}}`, method, strings.Join(params, ","))
}

// Call writes a tools/call with id 7, from the members of its arguments.
func Call(tool string, arguments ...string) string {
	return Request("tools/call", fmt.Sprintf(`"name":%q,"arguments":{%s}`, tool, strings.Join(arguments, ",")))
}

// Batch joins requests with id 7 into an array, and numbers them from 1.
func Batch(requests ...string) string {
	members := make([]string, len(requests))
	for i, request := range requests {
		members[i] = strings.Replace(request, `"id":7`, fmt.Sprintf(`"id":%d`, i+1), 1)
	}
	return "[" + strings.Join(members, ",") + "]"
}

// Reply is a whole HTTP reply.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

// Message is what tests ask of a JSON-RPC message.
type Message struct {
	ID     json.RawMessage
	Method string
	Error  struct {
		Code    int
		Message string
	}
	Result struct {
		IsError    bool
		Content    []struct{ Text string }
		Tools      []struct{ Name string }
		TTLMs      int
		CacheScope string
	}
}

// Text is the first text of a tool result.
func (m Message) Text() string {
	if len(m.Result.Content) == 0 {
		return ""
	}
	return m.Result.Content[0].Text
}

// Messages returns each JSON-RPC message of a JSON or event-stream body.
func (r Reply) Messages() []Message {
	payloads := []string{r.Body}
	if strings.HasPrefix(r.Header.Get("Content-Type"), "text/event-stream") {
		payloads = nil
		for event := range strings.SplitSeq(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(r.Body), "\n\n") {
			var data strings.Builder
			for line := range strings.Lines(event) {
				if value, ok := strings.CutPrefix(line, "data:"); ok {
					data.WriteString(value)
				}
			}
			payloads = append(payloads, data.String())
		}
	}
	var messages []Message
	for _, payload := range payloads {
		if !strings.HasPrefix(strings.TrimSpace(payload), "[") {
			payload = "[" + payload + "]"
		}
		var batch []Message
		if json.Unmarshal([]byte(payload), &batch) == nil {
			messages = append(messages, batch...)
		}
	}
	return messages
}

// Last returns the last message, or none.
func (r Reply) Last() Message {
	if messages := r.Messages(); len(messages) > 0 {
		return messages[len(messages)-1]
	}
	return Message{}
}

var client = &http.Client{
	Timeout:       time.Minute,
	Transport:     &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 64},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Post sends body to /mcp. Headers are as for [Gateway.Open].
func (g *Gateway) Post(t T, body string, headers ...string) Reply {
	t.Helper()
	return g.Do(t, http.MethodPost, "/mcp", body, headers...)
}

// Do sends a request and reads the whole reply. Headers are as for [Gateway.Open].
func (g *Gateway) Do(t T, method, path, body string, headers ...string) Reply {
	t.Helper()
	return ReadReply(t, g.Open(t, method, path, strings.NewReader(body), headers...))
}

// ReadReply reads a response to its end.
func ReadReply(t T, response *http.Response) Reply {
	t.Helper()
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatalf("reading the reply: %v, after %.300q", err, data)
	}
	return Reply{Status: response.StatusCode, Header: response.Header, Body: string(data)}
}

// Open sends a request and returns at its reply's head. A POST has the usual
// Content-Type and Accept. Each header is written "Name: value" and replaces
// the usual one; with no value it removes it.
func (g *Gateway) Open(t T, method, path string, body io.Reader, headers ...string) *http.Response {
	t.Helper()
	request, err := http.NewRequest(method, "http://"+g.Address+path, body)
	if err != nil {
		t.Fatalf("%v", err)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ":")
		values := request.Header[http.CanonicalHeaderKey(name)]
		if value = strings.TrimSpace(value); value != "" {
			values = append(values, value)
		}
		request.Header[http.CanonicalHeaderKey(name)] = values
	}
	for name, value := range map[string]string{"Content-Type": "application/json", "Accept": "application/json, text/event-stream"} {
		if _, given := request.Header[name]; !given && method == http.MethodPost {
			request.Header.Set(name, value)
		}
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	response, err := client.Do(request)
	if err != nil {
		t.Fatalf("%s %s: %v", method, path, err)
	}
	t.Cleanup(func() { _ = response.Body.Close() })
	return response
}
