package clients

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"
)

// validArguments has an entry for each tool that takes any.
type validArguments map[string]arguments

func TestValidateAdmitsEveryToolOfServerEverything(t *testing.T) {
	t.Parallel()
	g := startGateway(t, startEverything(t), "tools { validate }")
	awaitValidation(t, g, "echo")

	callEveryTool(t, kind{"v1", legacy}.connect(t, g.URL), 19, validArguments{
		"echo":                   `{"message":"hello"}`,
		"get-annotated-message":  `{"messageType":"success","includeImage":true}`,
		"get-resource-links":     `{"count":10}`,
		"get-resource-reference": `{"resourceType":"Blob","resourceId":2}`,
		"get-structured-content": `{"location":"Chicago"}`,
		"get-sum":                `{"a":1.5,"b":-2}`,
		// Left to its default, this tool downloads a file.
		"gzip-file-as-resource":          `{"name":"a.gz","data":"data:text/plain;base64,aGVsbG8=","outputType":"resource"}`,
		"simulate-research-query":        `{"topic":"moons"}`,
		"trigger-long-running-operation": `{"duration":0.1,"steps":2}`,
		"trigger-sampling-request":       `{"prompt":"The capital of France?","maxTokens":5}`,
		"trigger-sampling-request-async": `{"prompt":"The capital of France?"}`,
		"trigger-url-elicitation":        `{"url":"http://127.0.0.1/never-opened"}`,
	}, nil)
}

func TestValidateAdmitsEveryToolOfTheConformanceServer(t *testing.T) {
	forEach(t, goClients, func(t *testing.T, k kind) {
		g := startGateway(t, startFixture(t, k.revision), "tools { validate }")
		awaitValidation(t, g, "test_sampling")

		// These fail without a gateway too.
		ownErrors := map[string]string{
			"test_error_handling":            "this tool intentionally returns an error",
			"test_elicitation_sep1330_enums": "elicitation failed", // the Go client refuses its form
		}
		if k.revision == modern { // in which a server cannot send requests
			maps.Copy(ownErrors, map[string]string{
				"test_sampling":                     "sampling failed",
				"test_elicitation":                  "elicitation failed",
				"test_elicitation_sep1034_defaults": "elicitation failed",
			})
		} else {
			ownErrors["test_reconnection"] = "broke off its reply" // it hangs up, with no event id to resume from
		}
		callEveryTool(t, k.connect(t, g.URL), 28, validArguments{
			"json_schema_2020_12_tool": `{"name":"Ada","address":{"city":"London"},"contactMethod":"phone","phone":"1"}`,
			"test_elicitation":         `{"message":"Who are you?"}`,
			"test_sampling":            `{"prompt":"The capital of France?"}`,
			"test_x_mcp_header":        `{"region":"Zürich","level":2}`,
		}, ownErrors)
	})
}

// callEveryTool expects a result of each tool, or else the tool's own error.
func callEveryTool(t *testing.T, c client, count int, valid validArguments, ownErrors map[string]string) {
	t.Helper()
	listed := c.list()
	if len(listed.Tools) != count {
		t.Fatalf("listed %d tools, want %d: %+v", len(listed.Tools), count, listed)
	}
	for tool := range valid {
		if !slices.Contains(listed.Tools, tool) {
			t.Fatalf("%s is not among %q", tool, listed.Tools)
		}
	}
	for _, tool := range listed.Tools {
		got := c.call(tool, cmp.Or(valid[tool], none))
		if own, fails := ownErrors[tool]; got.succeeded() == fails || !strings.Contains(got.Text+got.Thrown, own) {
			t.Errorf("%s: got %+v, want %s", tool, got, cmp.Or(own, "a result"))
		}
	}
}
