package clients

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

const (
	legacy = "2025-11-25"
	modern = testbed.Modern

	// patience is reached only by something that hangs.
	patience = time.Minute
)

// client is a real MCP client, connected. It answers sampling with "Paris" and
// fills in forms with "Ada".
type client interface {
	list() outcome
	call(tool string, with arguments) outcome
}

// arguments are a tool's, as JSON.
type arguments string

const none arguments = `{}`

// outcome is what a client hands to its host.
type outcome struct {
	Tools    []string
	Text     string
	IsError  bool
	Progress int
	// Thrown is the message of an error that came in place of a result.
	Thrown string
}

// kind is one client speaking one revision.
type kind struct{ name, revision string }

const goSDK = "go"

var (
	goClients = []kind{{goSDK, legacy}, {goSDK, modern}}
	sdks      = append([]kind{{"v1", legacy}, {"v2", legacy}, {"v2", modern}}, goClients...)
	everyKind = append([]kind{{"mcp-remote", legacy}, {"mcp-remote", modern}}, sdks...)
)

func (k kind) connect(t *testing.T, url string) client {
	t.Helper()
	if k.name == goSDK {
		return connectGo(t, k.revision, atPublicHost(url))
	}
	return connectNode(t, k, url)
}

// forEach runs test for each kind, side by side.
func forEach(t *testing.T, kinds []kind, test func(*testing.T, kind)) {
	t.Parallel()
	for _, k := range kinds {
		t.Run(k.name+"@"+k.revision, func(t *testing.T) {
			t.Parallel()
			test(t, k)
		})
	}
}

func (o outcome) succeeded() bool { return o.Thrown == "" && !o.IsError }

func wantResult(t *testing.T, got outcome, text string) {
	t.Helper()
	if !got.succeeded() || !strings.Contains(got.Text, text) {
		t.Errorf("got %+v, want a result with %q", got, text)
	}
}

func wantToolError(t *testing.T, got outcome, start string) {
	t.Helper()
	if !got.IsError || !strings.HasPrefix(got.Text, start) {
		t.Errorf("got %+v, want a tool error that starts %q", got, start)
	}
}

func wantThrown(t *testing.T, got outcome, text string) {
	t.Helper()
	if !strings.Contains(got.Thrown, text) {
		t.Errorf("got %+v, want an error with %q", got, text)
	}
}

// wantRefused expects the gateway's message. The Go client discards the body
// of a status that may pass, and names only the status.
func (k kind) wantRefused(t *testing.T, got outcome, status int, message string) {
	t.Helper()
	if k.name == goSDK {
		message = http.StatusText(status)
	}
	wantThrown(t, got, message)
}
