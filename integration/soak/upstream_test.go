package soak

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/gateway/demo"
	"github.com/mcpgate/mcpgate/integration/testbed"
)

const (
	addressVariable = "SOAK_UPSTREAM_ADDRESS"
	journalVariable = "SOAK_UPSTREAM_JOURNAL"

	// serialHeader numbers a request, for the upstream's journal.
	serialHeader = "X-Serial"
	// actHeader asks the upstream for one of its acts in place of the demo server.
	actHeader = "X-Act"
)

// upstream is the demo server in a process of its own. It writes down each
// numbered request before running it, in a file that outlives a kill.
type upstream struct {
	*testbed.Process
	address, journal string
}

func startUpstream(t *testing.T) *upstream {
	t.Helper()
	u := &upstream{address: testbed.FreeAddress(t), journal: filepath.Join(t.TempDir(), "journal")}
	u.start(t)
	return u
}

func (u *upstream) start(t *testing.T) {
	t.Helper()
	cmd := exec.Command(os.Args[0])
	cmd.Env = []string{addressVariable + "=" + u.address, journalVariable + "=" + u.journal}
	u.Process = testbed.Start(t, cmd, u.address)
}

// timesRun counts how often each serial number arrived.
func timesRun(t *testing.T, upstreams ...*upstream) map[string]int {
	t.Helper()
	times := map[string]int{}
	for _, u := range upstreams {
		journal, err := os.ReadFile(u.journal)
		if err != nil {
			t.Fatal(err)
		}
		for serial := range strings.FieldsSeq(string(journal)) {
			times[serial]++
		}
	}
	return times
}

func serveUpstream(address, journalPath string) error {
	journal, err := os.OpenFile(journalPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	server := demo.Handler()
	return http.ListenAndServe(address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(journal, r.Header.Get(serialHeader))
		if act := acts[r.Header.Get(actHeader)]; act != nil {
			_, _ = io.Copy(io.Discard, r.Body)
			act(w)
		} else {
			server.ServeHTTP(w, r)
		}
	}))
}

// acts answer a call with id 7, at little cost to the upstream whatever its size.
var acts = map[string]func(http.ResponseWriter){
	"swallow": func(w http.ResponseWriter) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"jsonrpc":"2.0","id":7,"result":{"content":[{"type":"text","text":"swallowed"}]}}`)
	},
	// An image is no text, so max_result reads it and lets it pass.
	"image": func(w http.ResponseWriter) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"jsonrpc":"2.0","id":7,"result":{"content":[{"type":"image","mimeType":"image/png","data":"`)
		repeat(w, filler, 16*mebibyte)
		_, _ = io.WriteString(w, `"}]}}`)
	},
	"events": func(w http.ResponseWriter) {
		w.Header().Set("Content-Type", "text/event-stream")
		repeat(w, `data: {"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"`+filler+"\"}}\n\n", 64*mebibyte)
	},
}

var filler = strings.Repeat("A", 8<<10)

// repeat writes text until size bytes are out, or nobody takes them.
func repeat(w io.Writer, text string, size int) {
	for range size / len(text) {
		if _, err := io.WriteString(w, text); err != nil {
			return
		}
	}
}
