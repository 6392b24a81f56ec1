package doctor

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// connect shakes hands through the official SDK, offering revision.
func (e *exam) connect(ctx context.Context, revision string, options *mcp.ClientOptions) (*mcp.ClientSession, error) {
	transport := &mcp.StreamableClientTransport{
		Endpoint: e.endpoint.String(),
		HTTPClient: &http.Client{
			Transport:     e.wire,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		MaxRetries:           -1,
		DisableStandaloneSSE: true,
	}
	client := mcp.NewClient(&mcp.Implementation{Name: clientName, Version: "1"}, options)
	return client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
}

// handshake returns the revision that the server settles on, once a second
// request has shown that the session holds.
func (e *exam) handshake(ctx context.Context, revision string) (string, error) {
	session, err := e.connect(ctx, revision, nil)
	if err != nil {
		return "", err
	}
	defer session.Close()
	settled := session.InitializeResult()
	if settled.Capabilities != nil && settled.Capabilities.Tools != nil {
		_, err = session.ListTools(ctx, nil)
	}
	if err != nil {
		return "", err
	}
	return settled.ProtocolVersion, nil
}

// revision is the newest that a handshake settled on, or empty if none did.
func (e *exam) revision() string { return cmp.Or(e.modern, e.legacy) }

func (e *exam) checkLegacy(ctx context.Context) error {
	if e.baseline.wantsSignIn() {
		return nil
	}
	var err error
	switch e.legacy, err = e.handshake(ctx, legacyRevision); {
	case err == nil:
		e.ok("Clients that open with initialize connect, on " + e.legacy + ".")
	case e.refusesLegacy(ctx):
		e.note("The server does not take initialize, so clients from before "+modernRevision+" cannot connect.", "")
	default:
		e.fault("A client that opens with initialize fails: "+describe(err)+".",
			"see the server's log. With several replicas, a session must stay with the one that made it; list them all in mcp_gateway.")
	}
	return nil
}

// refusesLegacy tells a server of the modern era alone from a broken one: it
// opens no session, and does complete the modern handshake.
func (e *exam) refusesLegacy(ctx context.Context) bool {
	if e.baseline.Header.Get(sessionHeader) != "" {
		return false
	}
	settled, _ := e.handshake(ctx, modernRevision)
	return settled >= modernRevision
}

func (e *exam) checkModern(ctx context.Context) error {
	if e.baseline.wantsSignIn() {
		return nil
	}
	const fix = "answer server/discover, or refuse it with 400, 404 or 405, which sends clients back to initialize."
	answer, err := e.send(ctx, discover)
	switch {
	case err != nil:
		e.fault("server/discover fails: "+describe(err)+".", fix)
		return nil
	case answer.wantsSignIn() || answer.StatusCode == http.StatusForbidden || answer.StatusCode >= http.StatusInternalServerError:
		e.fault(fmt.Sprintf("server/discover gets %s, on which some clients give up.", answer), fix)
		return nil
	}

	switch settled, err := e.handshake(ctx, modernRevision); {
	case err != nil:
		e.fault("A client that opens with server/discover fails: "+describe(err)+".", "see the server's log.")
	case settled < modernRevision:
		e.note(fmt.Sprintf("The server does not speak %s; newer clients fall back to %s.", modernRevision, settled), "")
	default:
		e.modern = settled
		e.ok("Clients that open with server/discover connect, on " + settled + ".")
	}
	return nil
}
