package gateway

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/mcpgate/mcpgate/config"
)

// limitsForms returns the page of a JSON configuration: HTML, Markdown and JSON.
func limitsForms(t *testing.T, settings string) (page, markdown, data string) {
	t.Helper()
	var cfg config.Gateway
	if err := json.Unmarshal([]byte(settings), &cfg); err != nil {
		t.Fatal(err)
	}
	published := publish(new(cfg.WithDefaults()))
	document, htmlErr := published.HTML()
	text, markdownErr := published.Markdown()
	object, dataErr := published.JSON()
	if err := errors.Join(htmlErr, markdownErr, dataErr); err != nil {
		t.Fatal(err)
	}
	return string(document.Body), string(text), string(object)
}

func TestLimitsPageFollowsTheConfiguration(t *testing.T) {
	for _, c := range []struct{ settings, says, omits string }{
		{`{}`, "**600 messages per minute.** For each IP address.", "-31401"},
		{`{"keys":{"source":"file"}}`, "-31401", "call without one"},
		{`{"keys":{"source":"file","optional":true}}`, "call without one", "No key is needed"},
		{`{"oauth":{"issuer":"https://id.example","scopes":["read"]}}`, "at `https://id.example`. Its token must grant `read`.", "API key"},
		{`{"oauth":{"upstream":true}}`, "finds the sign-in by itself.", "No key is needed"},
		{`{"limits":[{"name":"a","rate":"1/30d","per":"all","methods":["prompts/*"]}]}`, "**1 message per 30 days.** Counts `prompts/*`. Shared by all", "isError` |"},
		{`{"limits":[{"name":"a","rate":"5/90s","tools":["search","x*"]}]}`, "**5 tool calls per 90 seconds.** Counts calls of `search` and certain others.", "x*"},
		{`{"limits":[{"name":"a","rate":"5/1h","tools":["search"]}],"tools":{"lock":"f"}}`, "Counts calls of certain tools.", "search"},
		{`{"limits":[{"name":"a","rate":"5/1h","tools":["search"]}],"tools":{"allow":["echo"]}}`, "No such tool", "5 tool calls"},
		{`{"limits":[{"name":"requests","plans":[{"plan":"pro","count":"off"}]}],"keys":{"source":"file"}}`, "On the plan `pro`: no limit", "No key"},
		{`{"limits":[{"name":"requests","rate":"off"}],"burst":{"rate":"off"},"max_open":{"count":"off"}}`, "Calls are not limited.", "RateLimit-"},
		{`{"max_body":"16KiB","max_batch":"off","timeouts":[{"after":"1500ms"}]}`, "16 KiB\n- Batch: not accepted\n- Time for a call: 1.5 seconds", "Tool result"},
		{`{"paths":["/v1"],"other_paths":"next","http_methods":["POST"]}`, "- `/v1` (POST)", "/health"},
	} {
		if _, markdown, _ := limitsForms(t, c.settings); !strings.Contains(markdown, c.says) || strings.Contains(markdown, c.omits) {
			t.Errorf("%s: want %q and no %q in:\n%s", c.settings, c.says, c.omits, markdown)
		}
	}
}

func TestLimitsPageKeepsWhatIsInternal(t *testing.T) {
	page, markdown, data := limitsForms(t, `{
		"name": "secret", "upstreams": ["secret:1", "secret:2"], "upstream_host": "secret", "upstream_down": "tool_error",
		"upstream_headers": [{"name": "Secret", "value": "secret"}],
		"hosts": ["secret"], "origins": ["https://secret"],
		"redis": {"url": "redis://secret", "when_down": "refuse"},
		"keys": {"source": "service", "url": "http://secret", "file": "secret"},
		"oauth": {"upstream": true, "paths": ["/secret"]},
		"server_card": {"file": "secret"},
		"burst": {"from": [{"cidr": "198.51.100.0/24", "count": 777}]},
		"tools": {"deny": ["secret_denied"], "plans": [{"plan": "secret", "tools": ["secret_paid"]}], "schemas": [{"tool": "secret", "file": "secret"}]},
		"timeouts": [{"after": "777s", "tools": ["secret_denied"]}, {"after": "9s", "tools": ["secret_paid"]}],
		"limits": [
			{"name": "requests", "from": [{"cidr": "198.51.100.0/24", "count": 777}]},
			{"name": "secret1", "rate": "777/1m", "over": "log"},
			{"name": "secret2", "rate": "777/1m", "tools": ["secret_denied"]},
			{"name": "secret3", "rate": "437/1m", "tools": ["secret_*", "secret_paid", "secret_denied"],
				"over": "degrade", "degrade": {"name": "secret", "value": "secret"}}
		]}`)
	_, body, _ := strings.Cut(page, "</style>")
	for _, form := range []string{body, markdown, data} {
		if leak := regexp.MustCompile(`(?i).*(secret|redis|upstream|198\.51|777).*`).FindString(form); leak != "" || !strings.Contains(form, "437") {
			t.Errorf("want the limit of 437, and nothing like %q, in:\n%s", leak, form)
		}
	}
}

func TestLimitsPageKeepsTextAsTextInMarkdown(t *testing.T) {
	for _, text := range []string{"<img src=x>", "`<img src=x>", "a`` <img src=x> `", "a\n\n<img src=x>", "![a](x)", "a|<img src=x>"} {
		_, markdown, _ := limitsForms(t, fmt.Sprintf(`{
			"paths": [%[1]q], "docs": %[2]q, "oauth": {"issuer": %[1]q, "scopes": [%[1]q]},
			"limits": [{"name": "requests", "methods": [%[1]q], "plans": [{"plan": %[1]q, "count": 1}]}],
			"timeouts": [{"after": "1s", "tools": [%[1]q]}]}`, text, "https://example.com/>"+strings.ReplaceAll(text, "\n", "")))
		var rendered strings.Builder
		if err := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe())).Convert([]byte(markdown), &rendered); err != nil {
			t.Fatal(err)
		}
		if strings.Contains(rendered.String(), "<img") {
			t.Errorf("%q became an image in:\n%s", text, markdown)
		}
	}
}

func TestErrorsDocListsEveryReason(t *testing.T) {
	doc, err := os.ReadFile("../docs/errors.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range reasons {
		shape := strconv.Itoa(r.code)
		switch r.code {
		case plain:
			shape = "plain"
		case toolError:
			shape = "tool error"
		}
		if row := fmt.Sprintf("| `%s` | %d | %s |", r.name, r.status, shape); !strings.Contains(string(doc), row) {
			t.Errorf("docs/errors.md lacks the row %s", row)
		}
	}
}
