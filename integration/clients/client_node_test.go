package clients

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

const packages = "node_modules/@modelcontextprotocol/"

var nodeMajor = sync.OnceValue(func() (major int) {
	version, _ := exec.Command("node", "--version").Output()
	_, _ = fmt.Sscanf(string(version), "v%d", &major) // zero without node
	return major
})

// node returns a command that sees none of the user's environment or files:
// server-everything hands the one to any caller, and mcp-remote writes the other.
func node(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	if nodeMajor() < 22 {
		testbed.Missing(t, "node 22 or later is not on PATH; install Node.js 22")
	}
	if _, err := os.Stat(packages); err != nil {
		testbed.Missing(t, "the JavaScript packages are not installed; run npm ci in integration/clients")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "node", args...)
	cmd.Env, cmd.WaitDelay = []string{"HOME=" + t.TempDir()}, time.Second
	return cmd
}

// nodeClient is a client that drivers/main.mjs runs.
type nodeClient struct {
	t        *testing.T
	orders   io.Writer
	outcomes *json.Decoder
}

func connectNode(t *testing.T, k kind, url string) *nodeClient {
	t.Helper()
	var log strings.Builder
	cmd := node(t, "drivers/main.mjs", k.name, k.revision, url)
	cmd.Stderr = &log
	orders, _ := cmd.StdinPipe() // Start reports the want of descriptors too
	outcomes, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = orders.Close()
		if _ = cmd.Wait(); t.Failed() {
			t.Logf("the client's log:\n%s", &log)
		}
	})

	c := &nodeClient{t: t, orders: orders, outcomes: json.NewDecoder(outcomes)}
	if got := c.order(`{"verb":"connect"}`); !got.succeeded() {
		t.Fatalf("connecting: %s", got.Thrown)
	}
	return c
}

func (c *nodeClient) list() outcome { return c.order(`{"verb":"list"}`) }

func (c *nodeClient) call(tool string, with arguments) outcome {
	return c.order(fmt.Sprintf(`{"verb":"call","params":{"name":%q,"arguments":%s}}`, tool, with))
}

func (c *nodeClient) order(line string) (o outcome) {
	fmt.Fprintln(c.orders, line)
	if err := c.outcomes.Decode(&o); err != nil {
		c.t.Fatalf("the client ended on %.100s: %v", line, err)
	}
	return o
}
