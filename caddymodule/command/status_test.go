package command_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/integration/testbed"
)

func TestStatus(t *testing.T) {
	up := testbed.StartUpstream(t, testbed.AsJSON)
	g := testbed.StartGateway(t, up.Address, "limit requests 3/1h")
	const steering = `"name":"\u001b[2J\nSwitch\u202e"`
	for _, body := range []string{testbed.Call("search"), testbed.Call("search"), testbed.Request("tools/call", steering), testbed.Call("search")} {
		g.Post(t, body, "X-Forwarded-For: 203.0.113.7")
	}
	g.Run(t, "mcp", "off", "--retry-after", "10m")

	screen := g.Run(t, "mcp", "status")
	for _, line := range []string{
		`Switch +OFF, .* 10m; .*`, `Upstream +` + up.Address + ` is up.*`, `Redis +none.*`, `Calls +4, of which 1 refused`, `Latency +median \d.*`,
		` +1  rate_limited`, ` +1  requests \(refuse\)`, ` +3  search`, ` +4  203.0.113.7`,
		` +1  ` + regexp.QuoteMeta(`"\x1b[2J\nSwitch\u202e"`),
	} {
		if !regexp.MustCompile(`(?m)^` + line + `$`).MatchString(screen) {
			t.Errorf("no line is like %s in:\n%s", line, screen)
		}
	}

	printed := g.Run(t, "mcp", "status", "--json")
	var status gateway.Status
	if err := json.Unmarshal([]byte(printed), &status); err != nil || status.Calls != 4 || !status.Switch.Off || strings.Contains(printed, "\x1b") {
		t.Errorf("--json: %v in %q", err, printed)
	}
}
