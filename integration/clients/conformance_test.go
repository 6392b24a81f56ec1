package clients

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

// Every deployment keeps the default limits.
var deployments = map[string]func(t *testing.T, revision string) *testbed.Gateway{
	"plain": func(t *testing.T, revision string) *testbed.Gateway {
		return testbed.StartGateway(t, startFixture(t, revision))
	},
	"rules and two replicas": func(t *testing.T, revision string) *testbed.Gateway {
		replicas := startFixture(t, revision) + " " + startFixture(t, revision)
		g := testbed.StartGateway(t, replicas, "tools { validate }", "max_result 64000")
		awaitValidation(t, g, "test_sampling")
		return g
	},
	"nested reverse_proxy": func(t *testing.T, revision string) *testbed.Gateway {
		return testbed.StartGateway(t, "", "reverse_proxy "+startFixture(t, revision))
	},
}

func TestConformanceSuite(t *testing.T) {
	t.Parallel()
	for revision, scenarios := range map[string]int{legacy: 30, modern: 37} {
		for name, deploy := range deployments {
			t.Run(revision+"/"+name, func(t *testing.T) {
				t.Parallel()
				suite := node(t, packages+"conformance/dist/index.js", "server", "--requirements", revision)
				suite.Args = append(suite.Args, "--url", deploy(t, revision).URL)
				report, err := suite.CombinedOutput()

				passed, failed := score(string(report))
				if err != nil || len(passed) != scenarios || len(failed) > 0 || !slices.Contains(passed, "dns-rebinding-protection") {
					t.Errorf("%d of %d scenarios passed, and %q failed (%v):\n%s", len(passed), scenarios, failed, err, report)
				}
			})
		}
	}
}

// summaryLine is a scenario's mark, name and number of checks passed.
var summaryLine = regexp.MustCompile(`(?m)^([✓✗]) (\S+): (\d+) passed`)

// score reads the suite's report. Of the scenarios that it does not score, only
// those of extensions are left out of failed: the fixture has none.
func score(report string) (passed, failed []string) {
	summary, unscored, _ := strings.Cut(report, "\nNot scored for ")
	for _, line := range summaryLine.FindAllStringSubmatch(summary, -1) {
		mark, scenario, checks := line[1], line[2], line[3]
		switch {
		case strings.Contains(unscored, " "+scenario+" (extension)"):
		case mark != "✓" || checks == "0":
			failed = append(failed, scenario)
		case !strings.Contains(unscored, " "+scenario+" ("):
			passed = append(passed, scenario)
		}
	}
	return passed, failed
}
