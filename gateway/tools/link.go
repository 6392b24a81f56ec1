package tools

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// placeholderURL satisfies the SDK; the transport knows the real address.
	placeholderURL = "http://localhost/mcp"

	// rawListMethod is tools/list under another name. The SDK's own ListTools
	// caches, drops tools, loses unknown fields and rounds numbers, and the SDK
	// hands over a raw result only for a method that it does not know.
	rawListMethod = rawPrefix + listMethod
	rawPrefix     = "mcpgate-raw/"
	listMethod    = "tools/list"

	requestTimeout = 10 * time.Second
	// lastWords is how long a request may outlast its link. A session can be
	// ended only if the reply that names it is heard.
	lastWords = 500 * time.Millisecond
)

// link carries the requests of one SDK session, and bounds them in time and
// size. Once it is cut, only the DELETE that ends the session gets through.
type link struct {
	ctx       context.Context
	cut       context.CancelFunc
	transport http.RoundTripper
	// onStream is called when the stream of notifications opens; the end of
	// that stream cuts the link. If it is nil, no such stream is asked for.
	onStream func()
}

func newLink(ctx context.Context, transport http.RoundTripper, onStream func()) *link {
	l := &link{transport: transport, onStream: onStream}
	l.ctx, l.cut = context.WithCancel(ctx)
	return l
}

// newClient returns a client that offers the upstream nothing, not even roots.
func newClient(options mcp.ClientOptions) *mcp.Client {
	options.Capabilities = &mcp.ClientCapabilities{}
	return mcp.NewClient(&mcp.Implementation{Name: "mcpgate", Version: "1"}, &options)
}

func (l *link) connect(client *mcp.Client, revision string) (*mcp.ClientSession, error) {
	return client.Connect(l.ctx, &mcp.StreamableClientTransport{
		Endpoint: placeholderURL,
		HTTPClient: &http.Client{
			Transport:     l,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		DisableStandaloneSSE: l.onStream == nil,
		MaxEventSize:         maxListBytes,
	}, &mcp.ClientSessionOptions{ProtocolVersion: revision})
}

func (l *link) RoundTrip(request *http.Request) (*http.Response, error) {
	stream := l.onStream != nil && (request.Method == http.MethodGet || request.Header.Get("Mcp-Method") == "subscriptions/listen")
	if err := l.ctx.Err(); err != nil && request.Method != http.MethodDelete {
		return nil, err
	}
	ctx, release := l.ctx, l.cut
	if !stream {
		ctx, release = l.requestContext()
	}

	response, err := l.send(request.Clone(ctx))
	if err != nil {
		release()
		return nil, err
	}
	if stream && response.StatusCode == http.StatusOK {
		l.onStream()
	}
	response.Body = &replyBody{Reader: http.MaxBytesReader(nil, response.Body, maxListBytes), source: response.Body, release: release}
	return response, nil
}

func (l *link) requestContext() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(l.ctx), requestTimeout)
	stop := context.AfterFunc(l.ctx, func() { time.AfterFunc(lastWords, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}

func (l *link) send(request *http.Request) (*http.Response, error) {
	if request.Header.Get("Mcp-Method") == rawListMethod {
		request.Header.Set("Mcp-Method", listMethod)
	}
	if request.Body != nil {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return nil, err
		}
		body = bytes.Replace(body, []byte(`"method":"`+rawPrefix), []byte(`"method":"`), 1)
		request.Body, request.ContentLength, request.GetBody = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	}
	return l.transport.RoundTrip(request)
}

// replyBody releases its request's context when it is closed.
type replyBody struct {
	io.Reader
	source  io.Closer
	release context.CancelFunc
}

func (b *replyBody) Close() error {
	defer b.release()
	return b.source.Close()
}
