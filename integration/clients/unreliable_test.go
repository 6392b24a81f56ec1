package clients

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// unreliable is a server of both eras, without sessions, some of whose tools fail:
//
//	echo, spare  say their text back
//	hang         never answers
//	stall        reports progress, then never answers
//	crash        reports progress, then drops its connections
type unreliable struct {
	*httptest.Server
	lists atomic.Int64
}

func startUnreliable(t *testing.T) *unreliable {
	u := &unreliable{}
	server := newEchoServer("echo", "spare")
	server.AddReceivingMiddleware(u.countLists)

	failing := func(name string, first func(context.Context, *mcp.CallToolRequest)) {
		mcp.AddTool(server, &mcp.Tool{Name: name}, func(ctx context.Context, r *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
			first(ctx, r)
			<-t.Context().Done()
			return nil, nil, t.Context().Err()
		})
	}
	failing("hang", func(context.Context, *mcp.CallToolRequest) {})
	failing("stall", reportProgress)
	failing("crash", func(ctx context.Context, r *mcp.CallToolRequest) {
		reportProgress(ctx, r)
		u.CloseClientConnections()
	})

	u.Server = httptest.NewServer(stateless(server))
	t.Cleanup(u.Close)
	return u
}

func (u *unreliable) countLists(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, r mcp.Request) (mcp.Result, error) {
		if method == "tools/list" {
			u.lists.Add(1)
		}
		return next(ctx, method, r)
	}
}

// stop ends the server without waiting for the tools that never answer.
func (u *unreliable) stop() { _ = u.Config.Close() }

func reportProgress(ctx context.Context, r *mcp.CallToolRequest) {
	_ = r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: 1})
}

type echoInput struct {
	Text string `json:"text"`
}

func newEchoServer(tools ...string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "test-server", Version: "1"}, nil)
	for _, name := range tools {
		mcp.AddTool(server, &mcp.Tool{Name: name}, func(_ context.Context, _ *mcp.CallToolRequest, in echoInput) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: in.Text}}}, nil, nil
		})
	}
	return server
}

func stateless(server *mcp.Server) http.Handler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
}
