package clients

import (
	"context"
	"encoding/json"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// publicHost is a name that a server with localhost protection refuses.
const publicHost = "mcp.example.com"

// goClient is the official Go SDK's client.
type goClient struct {
	t        *testing.T
	session  *mcp.ClientSession
	progress atomic.Int64
}

func connectGo(t *testing.T, revision string, transport *mcp.StreamableClientTransport) *goClient {
	t.Helper()
	c, err := dialGo(t, revision, transport)
	if err != nil {
		t.Fatalf("connecting: %v", err)
	}
	if got := c.session.InitializeResult().ProtocolVersion; got != revision {
		t.Fatalf("settled on %s, want %s", got, revision)
	}
	return c
}

func dialGo(t *testing.T, revision string, transport *mcp.StreamableClientTransport) (*goClient, error) {
	c := &goClient{t: t}
	sdk := mcp.NewClient(&mcp.Implementation{Name: "test-client", Version: "1"}, &mcp.ClientOptions{
		CreateMessageHandler:        sample,
		ElicitationHandler:          elicit,
		ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { c.progress.Add(1) },
	})
	sdk.AddRoots(&mcp.Root{URI: "file:///project"}) //nolint:staticcheck // deprecated, and servers still ask

	var err error
	if c.session, err = sdk.Connect(bounded(t), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision}); err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = c.session.Close() })
	return c, nil
}

func (c *goClient) list() (o outcome) {
	for tool, err := range c.session.Tools(bounded(c.t), nil) {
		if err != nil {
			return outcome{Thrown: err.Error()}
		}
		o.Tools = append(o.Tools, tool.Name)
	}
	return o
}

func (c *goClient) call(tool string, with arguments) outcome {
	params := &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(with)}
	params.SetProgressToken(tool)
	c.progress.Store(0)
	result, err := c.session.CallTool(bounded(c.t), params)
	o := outcome{Progress: int(c.progress.Load())}
	if err != nil {
		o.Thrown = err.Error()
		return o
	}
	o.IsError = result.IsError
	if len(result.Content) > 0 {
		if first, ok := result.Content[0].(*mcp.TextContent); ok {
			o.Text = first.Text
		}
	}
	return o
}

//nolint:staticcheck // sampling is deprecated, and servers still ask for it
func sample(context.Context, *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
	return &mcp.CreateMessageResult{Role: "assistant", Model: "none", Content: &mcp.TextContent{Text: "Paris"}}, nil
}

// elicit fills in the required fields of a form.
func elicit(_ context.Context, request *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
	var form jsonschema.Schema
	data, _ := json.Marshal(request.Params.RequestedSchema) // it came as JSON
	if err := json.Unmarshal(data, &form); err != nil {
		return nil, err
	}
	result := &mcp.ElicitResult{Action: "accept", Content: map[string]any{}}
	for _, name := range form.Required {
		if result.Content[name] = "Ada"; form.Properties[name].Type == "boolean" {
			result.Content[name] = true
		}
	}
	return result, nil
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return ctx
}

// atPublicHost connects to url, and names publicHost.
func atPublicHost(url string) *mcp.StreamableClientTransport {
	return editing(url, func(r *http.Request) { r.Host = publicHost })
}

func editing(url string, edit editor) *mcp.StreamableClientTransport {
	return &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: edit}}
}

// editor changes each request on its way out.
type editor func(*http.Request)

func (edit editor) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	edit(r)
	return http.DefaultTransport.RoundTrip(r)
}
