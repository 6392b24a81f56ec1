package auth

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/mcpgate/mcpgate/config"
)

const resource = "https://mcp.example.com/mcp"

// instance is one gateway's Authenticator, on a clock that the test moves.
type instance struct {
	*Authenticator
	t    testing.TB
	now  time.Time
	logs *observer.ObservedLogs
}

func start(t testing.TB, keys *config.Keys, oauth *config.OAuth) *instance {
	t.Helper()
	core, logs := observer.New(zap.InfoLevel)
	a, err := New(new(config.Gateway{Keys: keys, OAuth: oauth}.WithDefaults()), nil, zap.New(core))
	must(t, err)
	t.Cleanup(a.Close)
	return &instance{Authenticator: a, t: t, now: time.Now(), logs: logs}
}

func fileKeys(t testing.TB) *config.Keys {
	return &config.Keys{Source: config.KeysFile, File: filepath.Join(t.TempDir(), "keys.json")}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (i *instance) after(d time.Duration) *instance {
	i.now = i.now.Add(d)
	return i
}

func (i *instance) admits(credential string) *Identity {
	i.t.Helper()
	identity, err := i.verify(i.t.Context(), credential, resource, i.now)
	if err != nil || identity == nil {
		i.t.Fatalf("got %+v, %v, want an identity", identity, err)
	}
	return identity
}

func (i *instance) refuses(credential string, want error) {
	i.t.Helper()
	if identity, err := i.verify(i.t.Context(), credential, resource, i.now); identity != nil || !errors.Is(err, want) {
		i.t.Fatalf("got %+v, %v, want %v", identity, err, want)
	}
}

// asks meets a stranger as the gateway does.
func (i *instance) asks(key string, want error) *Identity {
	i.t.Helper()
	i.refuses(key, ErrStranger)
	identity, err := i.service.ask(i.t.Context(), key, i.now)
	if !errors.Is(err, want) || (identity == nil) == (err == nil) {
		i.t.Fatalf("got %+v, %v, want %v", identity, err, want)
	}
	return identity
}

// logged fails unless the log has so many lines, and returns it.
func (i *instance) logged(lines int) string {
	i.t.Helper()
	var text strings.Builder
	for _, entry := range i.logs.All() {
		text.WriteString(entry.Message)
		for _, field := range entry.Context {
			text.WriteString(": " + field.Interface.(error).Error())
		}
		text.WriteString("\n")
	}
	if i.logs.Len() != lines {
		i.t.Fatalf("want %d lines in the log, got:\n%s", lines, &text)
	}
	return text.String()
}

// command calls the admin API, and returns the body of its reply.
func (i *instance) command(method, path, body string, want int) string {
	i.t.Helper()
	reply := httptest.NewRecorder()
	i.Admin().ServeHTTP(reply, httptest.NewRequest(method, path, strings.NewReader(body)))
	if reply.Code != want {
		i.t.Fatalf("%s %s: got %d %s, want %d", method, path, reply.Code, reply.Body, want)
	}
	return reply.Body.String()
}

// create makes a key of the account acme, with further members of the request.
func (i *instance) create(members ...string) string {
	i.t.Helper()
	secret := NewSecret()
	members = append(members, `"account":"acme"`, `"sha256":"`+string(HashOf(secret))+`"`)
	i.command(http.MethodPost, "/keys", "{"+strings.Join(members, ",")+"}", http.StatusCreated)
	return secret
}

func (i *instance) delete(secret string) {
	i.t.Helper()
	i.command(http.MethodDelete, "/keys/"+HashOf(secret).ID(), "", http.StatusNoContent)
}

func (i *instance) account(verb string) {
	i.t.Helper()
	i.command(http.MethodPost, "/accounts/"+verb, `{"account":"acme"}`, http.StatusNoContent)
}
