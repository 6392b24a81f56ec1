package deploy_test

import (
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

// Each test here links a whole Caddy. They all build without cgo and without
// -trimpath, so that its packages are compiled once for them all.

const module = "github.com/mcpgate/mcpgate"

func slow(t *testing.T) {
	t.Helper()
	if os.Getenv("CI") != "true" && os.Getenv("MCPGATE_TEST_PACKAGING") == "" {
		t.Skip("this builds Caddy again; set MCPGATE_TEST_PACKAGING=1 to run it")
	}
}

// expectDemo runs binary's demo outside the checkout, and calls a tool through it.
func expectDemo(t *testing.T, binary string) *testbed.Gateway {
	t.Helper()
	g := startProxy(t, testbed.NewGateway(t), binary, "--demo")
	expect(t, "a call", g.Post(t, hello), 200, "hello")
	expect(t, "the limits page", g.Do(t, http.MethodGet, "/mcp/limits", "", "Accept: text/html"), 200, "<html")
	return g
}

func expectVersion(t *testing.T, g *testbed.Gateway, version string) {
	t.Helper()
	expect(t, "health", g.Do(t, http.MethodGet, "/health", ""), 200, `"version":"`+version+`"`)
}

func TestDockerfileBuildsAStaticBinaryFromItsContext(t *testing.T) {
	slow(t)
	context := t.TempDir()
	for line := range strings.Lines(readShipped(t, ".dockerignore")) {
		if path, included := strings.CutPrefix(strings.TrimSpace(line), "!"); included {
			run(t, testbed.Root(), nil, "sh", "-c", `tar -cf - "$0" | tar -xf - -C "$1"`, path, context)
		}
	}
	build := regexp.MustCompile(`(?m)^RUN (.*go build .*)$`).FindStringSubmatch(readShipped(t, "deploy/Dockerfile"))[1]
	run(t, context, []string{"VERSION=9.8.7"}, "sh", "-c", build)

	binary := filepath.Join(context, "mcpgate")
	expectVersion(t, expectDemo(t, binary), "9.8.7")
	if runtime.GOOS != "linux" {
		return
	}
	file, err := elf.Open(binary)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the binary is linked dynamically")
	}
}

func TestDemoRunsFromAnUnpackedArchive(t *testing.T) {
	slow(t)
	dist := t.TempDir()
	run(t, dist, []string{"DIST=."}, inCheckout("deploy/release.sh"), "9.8.7", runtime.GOOS+"/"+runtime.GOARCH)

	name := "mcpgate_9.8.7_" + runtime.GOOS + "_" + runtime.GOARCH
	archive, err := os.ReadFile(filepath.Join(dist, name+".tar.gz"))
	if err != nil {
		t.Fatal(err)
	}
	checksums, _ := os.ReadFile(filepath.Join(dist, "checksums.txt"))
	if want := fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(archive), name); string(checksums) != want {
		t.Errorf("checksums.txt is %q; want %q", checksums, want)
	}
	run(t, dist, nil, "tar", "-xzf", name+".tar.gz")
	expectVersion(t, expectDemo(t, filepath.Join(dist, name, "mcpgate")), "9.8.7")
}

func TestDemoRunsFromGoInstallInAClone(t *testing.T) {
	slow(t)
	clone, bin := t.TempDir(), t.TempDir()
	run(t, clone, nil, testbed.Program(t, "git", "the package git"), "clone", "--quiet", "file://"+testbed.Root(), ".")
	run(t, clone, []string{"CGO_ENABLED=0", "GOBIN=" + bin}, "go", "install", "./deploy/mcpgate")
	expectDemo(t, filepath.Join(bin, "mcpgate"))
}

func TestXcaddyBuildsAWorkingCaddy(t *testing.T) {
	slow(t)
	xcaddy := testbed.Program(t, "xcaddy", "it with: go install github.com/caddyserver/xcaddy/cmd/xcaddy@v0.4.5")
	version := run(t, testbed.Root(), nil, "go", "list", "-m", "-f", "{{.Version}}", "github.com/caddyserver/caddy/v2")
	dir := t.TempDir()
	env := []string{
		"CGO_ENABLED=0",
		// Any build flag takes the place of xcaddy's own, -trimpath among them.
		"XCADDY_GO_BUILD_FLAGS=-ldflags=-s",
		// After an empty first proxy, go settles on the replacement, and asks
		// no real one about a module that is not published.
		"GOPROXY=file://" + t.TempDir() + "," + strings.TrimSpace(run(t, dir, nil, "go", "env", "GOPROXY")),
	}
	run(t, dir, env, xcaddy, "build", strings.TrimSpace(version),
		"--with", module+"/caddymodule", "--replace", module+"="+testbed.Root())

	caddy := filepath.Join(dir, "caddy")
	expectDemo(t, caddy)
	if adapted := run(t, testbed.Root(), nil, caddy, "adapt"); !strings.Contains(adapted, `"handler":"mcp_gateway"`) {
		t.Errorf("the root Caddyfile became %s", adapted)
	}
}
