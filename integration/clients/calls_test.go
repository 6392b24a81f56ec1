package clients

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

func TestClientsListCallAndAnswer(t *testing.T) {
	forEach(t, everyKind, func(t *testing.T, k kind) {
		c := k.connect(t, startGateway(t, startFixture(t, k.revision)).URL)

		if got := c.list(); !slices.Contains(got.Tools, "test_simple_text") {
			t.Errorf("listed %+v", got)
		}
		wantServed(t, c)
		// A client that is slow to read finds progress and result together, and may drop the progress.
		testbed.Eventually(t, patience, "all progress comes before the result", func() bool {
			got := c.call("test_tool_with_progress", none)
			return got.succeeded() && got.Progress == 3
		})
		if k.revision == modern {
			wantResult(t, c.call("test_input_required_result_sampling", none), "Paris")
			wantResult(t, c.call("test_input_required_result_elicitation", none), "Ada")
		} else {
			wantResult(t, c.call("test_sampling", `{"prompt":"The capital of France?"}`), "Paris")
			wantResult(t, c.call("test_elicitation", `{"message":"Who are you?"}`), "Ada")
		}
	})
}

// The Go client's calls above prove something only while this holds.
func TestFixtureRefusesThePublicHost(t *testing.T) {
	t.Parallel()
	_, err := dialGo(t, modern, atPublicHost("http://"+startFixture(t, modern)+"/mcp"))
	if err == nil || !strings.Contains(err.Error(), "Forbidden") {
		t.Errorf("connecting without the gateway gave %v, want Forbidden", err)
	}
}

func TestClientsCarryOnAfterRefusals(t *testing.T) {
	forEach(t, everyKind, func(t *testing.T, k kind) {
		g := startGateway(t, startFixture(t, k.revision),
			"max_body 64KiB",
			"limit images 1/1h { tools test_image_content; over refuse }",
			"limit sounds 1/1h { tools test_audio_content }")
		c := k.connect(t, g.URL)

		wantResult(t, c.call("test_image_content", none), "")
		k.wantRefused(t, c.call("test_image_content", none), http.StatusTooManyRequests, "Rate limit exceeded; retry after")
		wantServed(t, c)

		wantResult(t, c.call("test_audio_content", none), "")
		wantToolError(t, c.call("test_audio_content", none), "Rate limit exceeded for the tool test_audio_content")
		wantServed(t, c)

		for _, size := range []int{65 << 10, 8 << 20} {
			wantThrown(t, c.call("test_simple_text", textOf(size)), "larger than this gateway's limit")
			wantServed(t, c)
		}
	})
}

func TestClientsCarryOnAfterAnOutage(t *testing.T) {
	forEach(t, everyKind, func(t *testing.T, k kind) {
		redis := testbed.StartRedis(t)
		// The timeout is long so that a busy machine is no outage.
		g := startGateway(t, startFixture(t, k.revision), "redis "+redis.URL+" { when_down refuse; timeout 5s }")
		c := k.connect(t, g.URL)
		wantServed(t, c)

		redis.Kill()
		k.wantRefused(t, c.call("test_simple_text", none), http.StatusServiceUnavailable, "cannot count requests now")
		redis.Restart(t)
		testbed.Eventually(t, patience, "the client is served again", func() bool { return c.call("test_simple_text", none).succeeded() })
	})
}

func wantServed(t *testing.T, c client) {
	t.Helper()
	wantResult(t, c.call("test_simple_text", none), "simple text response")
}

func textOf(size int) arguments {
	return arguments(fmt.Sprintf(`{"text":%q}`, strings.Repeat("a", size)))
}
