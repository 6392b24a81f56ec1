package caddymodule

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

var (
	caddyfileBlock = regexp.MustCompile("(?s)```caddyfile\n(.*?)```")
	localLink      = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	notInAnchor    = regexp.MustCompile("[^a-z0-9_ \n#-]")
	redisURL       = regexp.MustCompile(`rediss?://\S+`)
)

func manual(t *testing.T) []string {
	pages, err := filepath.Glob(filepath.Join(testbed.Root(), "docs", "*.md"))
	if err != nil || len(pages) == 0 {
		t.Fatalf("no pages: %v", err)
	}
	return append(pages, filepath.Join(testbed.Root(), "README.md"))
}

func TestEveryCaddyfileInTheManualLoads(t *testing.T) {
	redis := testbed.StartRedis(t)
	t.Chdir(t.TempDir())
	t.Setenv("REDIS_URL", redis.URL)
	t.Setenv("UPSTREAM_TOKEN", "a-token")
	loaded := 0
	for _, page := range manual(t) {
		for _, block := range caddyfileBlock.FindAllStringSubmatch(read(t, page), -1) {
			text := redisURL.ReplaceAllString(block[1], redis.URL)
			if strings.HasPrefix(text, "mcp_gateway") {
				text = ":8080 {\n" + text + "}\n"
			}
			if err := load(text); err != nil {
				t.Errorf("%s: %v, in:\n%s", filepath.Base(page), err, block[1])
			}
			loaded++
		}
	}
	if loaded == 0 {
		t.Error("the manual shows no Caddyfile")
	}
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	for _, page := range manual(t) {
		for _, link := range localLink.FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			text := notInAnchor.ReplaceAllString(strings.ToLower(read(t, target)), "")
			if link[2] != "" && !strings.Contains(strings.ReplaceAll(text, " ", "-"), "#-"+link[2]+"\n") {
				t.Errorf("%s: %s has no such heading", filepath.Base(page), link[0])
			}
		}
	}
}

func TestEverySettingIsInTheManual(t *testing.T) {
	reference := read(t, filepath.Join(testbed.Root(), "docs", "configuration.md"))
	for _, s := range new(Handler).syntax(httpcaddyfile.Helper{}) {
		if !strings.Contains(reference, "| `"+s.name()) {
			t.Errorf("%s has no row", s.name())
		}
	}
}

func TestTheCoreKnowsNothingOfCaddy(t *testing.T) {
	list := exec.Command("go", "list", "-deps", "./gateway/...", "./config")
	list.Dir = testbed.Root()
	imports, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	for path := range strings.Lines(string(imports)) {
		if strings.Contains(path, "caddy") {
			t.Errorf("the core imports %s", path)
		}
	}
}
