package clients

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

// fixtureBinary is the Go SDK's conformance server, at the version in go.mod.
// TestMain says where it goes.
var (
	fixtureBinary string
	buildFixture  = sync.OnceValues(func() ([]byte, error) {
		const source = "github.com/modelcontextprotocol/go-sdk/conformance/everything-server"
		return exec.Command("go", "build", "-o", fixtureBinary, source).CombinedOutput()
	})
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "mcpgate-clients")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	fixtureBinary = filepath.Join(dir, "fixture")
	m.Run()
}

// startFixture returns the address of a conformance server, which has sessions
// for a legacy client and none for a modern one. Its localhost protection is on.
func startFixture(t *testing.T, revision string) string {
	t.Helper()
	if output, err := buildFixture(); err != nil {
		t.Fatalf("building the conformance server: %v\n%s", err, output)
	}
	address := testbed.FreeAddress(t)
	testbed.Start(t, exec.Command(fixtureBinary, "-http="+address, fmt.Sprint("-stateless=", revision == modern)), address)
	return address
}

// startEverything returns the address of the TypeScript reference server.
func startEverything(t *testing.T) string {
	t.Helper()
	address := testbed.FreeAddress(t)
	cmd := node(t, "--import", "./drivers/loopback.mjs", packages+"server-everything/dist/index.js", "streamableHttp")
	cmd.Env = append(cmd.Env, "PORT="+testbed.Port(address))
	testbed.Start(t, cmd, address)
	return address
}

// startGateway runs a gateway that every kind of client can reach.
func startGateway(t *testing.T, upstream string, settings ...string) *testbed.Gateway {
	t.Helper()
	return testbed.StartGateway(t, upstream, append(settings, "hosts 127.0.0.1 "+publicHost)...)
}

// awaitValidation returns once the gateway has its catalogue, without which it
// would pass every call. The tool must have a required argument.
func awaitValidation(t *testing.T, g *testbed.Gateway, tool string) {
	t.Helper()
	testbed.Eventually(t, patience, "the gateway validates arguments", func() bool {
		defer time.Sleep(100 * time.Millisecond) // stays under the default limits
		return strings.HasPrefix(g.Post(t, testbed.Call(tool), "X-Forwarded-For: 192.0.2.1").Last().Text(), invalidInput)
	})
}

// invalidInput starts the gateway's own verdict. The servers word theirs otherwise.
const invalidInput = "Input validation error:"
