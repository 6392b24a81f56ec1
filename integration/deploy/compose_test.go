package deploy_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

// stack is what "docker compose config" makes of the compose files.
type stack struct {
	Services map[string]service
	Networks map[string]struct {
		Internal   bool
		EnableIPv6 bool `json:"enable_ipv6"`
	}
}

type service struct {
	Command     []string
	Environment map[string]string
	Networks    map[string]struct{}
	Ports       []struct{ Target int }
	Volumes     []struct{ Type, Source, Target string }
}

// mounted returns the volume or file at a path in the container.
func (s service) mounted(target string) string {
	for _, volume := range s.Volumes {
		if volume.Target == target {
			return volume.Source
		}
	}
	return ""
}

var scaled = []string{"--file", "compose.yaml", "--file", "compose.scaled.yaml"}

func composeConfig(t *testing.T, files []string, env ...string) (s stack) {
	t.Helper()
	compose := testbed.Program(t, "docker-compose", "Docker Compose 2.24.4 or later, such as conda-forge's docker-compose")
	env = append([]string{"MCP_DOMAIN=", "MCP_UPSTREAM="}, env...)
	output := run(t, inCheckout("deploy"), env, compose, slices.Concat(files, []string{"config", "--format", "json"})...)
	if err := json.Unmarshal([]byte(output), &s); err != nil {
		t.Fatal(err)
	}
	return s
}

// up runs each service as a process on loopback, from its own command,
// environment and Caddyfile. Only the addresses differ from the containers'.
func (s stack) up(t *testing.T) map[string]*testbed.Gateway {
	t.Helper()
	ports := map[string]string{"redis": "6379", "demo": strings.TrimPrefix(s.Services["demo"].Command[3], ":"), "gateway": "80", "gateway-2": "80", "edge": "80"}
	running := map[string]*testbed.Gateway{}
	var addresses []string
	for name := range s.Services {
		running[name] = testbed.NewGateway(t)
		addresses = append(addresses, name+":"+ports[name], running[name].Address)
	}
	local := strings.NewReplacer(addresses...)

	for _, name := range []string{"redis", "demo", "gateway", "gateway-2", "edge"} {
		g, service := running[name], s.Services[name]
		if g == nil {
			continue
		}
		var cmd *exec.Cmd
		switch name {
		case "redis":
			cmd = exec.Command(testbed.Program(t, service.Command[0], "the package redis-server"),
				slices.Concat(service.Command[1:], []string{"--bind", "127.0.0.1", "--port", testbed.Port(g.Address), "--dir", g.Dir})...)
		case "demo":
			cmd = g.Command(t, slices.Concat(service.Command, []string{"--listen", g.Address})...)
		default:
			for variable, value := range service.Environment {
				g.Env = append(g.Env, variable+"="+local.Replace(value))
			}
			g.Env = append(g.Env, "MCP_BIND=127.0.0.1", "MCP_ADDRESS="+service.Environment["MCP_ADDRESS"]+":"+testbed.Port(g.Address))
			cmd = g.Command(t, "run", "--config", service.mounted("/etc/caddy/Caddyfile"))
		}
		g.Process = testbed.Start(t, cmd, g.Address)
	}
	return running
}

func TestComposeKeepsRedisPrivateAndDataInVolumes(t *testing.T) {
	for front, files := range map[string][]string{"gateway": nil, "edge": scaled} {
		s := composeConfig(t, files)
		if networks := slices.Collect(maps.Keys(s.Services["redis"].Networks)); len(networks) != 1 || !s.Networks[networks[0]].Internal {
			t.Errorf("Redis is on %v; want one internal network", networks)
		}
		if !s.Networks["default"].EnableIPv6 {
			t.Error("IPv6 is off")
		}
		owners := map[string]string{}
		for name, service := range s.Services {
			if (len(service.Ports) > 0) != (name == front) {
				t.Errorf("%s publishes %v; only %s should", name, service.Ports, front)
			}
			if _, reaches := service.Networks["store"]; reaches != (name == "redis" || strings.HasPrefix(name, "gateway")) {
				t.Errorf("%s is on the networks %v", name, service.Networks)
			}
			volume := service.mounted("/data")
			if name != "demo" && (volume == "" || owners[volume] != "") {
				t.Errorf("%s has no data volume of its own: %q", name, volume)
			}
			owners[volume] = name
		}
	}
}

func TestComposeStackServesTheDemo(t *testing.T) {
	running := composeConfig(t, nil).up(t)
	g, redis := running["gateway"], running["redis"]
	expect(t, "a call", g.Post(t, hello, "Host: localhost"), 200, "hello")
	expect(t, "the limits page", g.Do(t, http.MethodGet, "/mcp/limits", ""), 200, "600")
	examine(t, g, true, nil)

	t.Run("the switch outlives Redis and the gateway", func(t *testing.T) {
		g.Run(t, "mcp", "off")
		g.Kill()
		redis.Terminate()
		redis.Exited(10 * time.Second)
		testbed.Start(t, exec.Command(redis.Cmd.Path, redis.Cmd.Args[1:]...), redis.Address)

		// A new data directory, so that only Redis can remember.
		g.Env = append(g.Env, "XDG_DATA_HOME="+t.TempDir())
		testbed.Start(t, g.Command(t, g.Cmd.Args[1:]...), g.Address)
		testbed.Eventually(t, 10*time.Second, "the gateway is off", func() bool { return g.Post(t, hello).Status == http.StatusServiceUnavailable })
	})
}

func TestComposeTakesTheOperatorsServerAndDomain(t *testing.T) {
	gateway := composeConfig(t, nil, "MCP_DOMAIN=mcp.example.com", "MCP_UPSTREAM=mine:8000").Services["gateway"]
	env := []string{"MCP_BIND=0.0.0.0"}
	for variable, value := range gateway.Environment {
		env = append(env, variable+"="+value)
	}
	// Only adapted, since running it would ask for a certificate.
	adapted := run(t, t.TempDir(), env, testbed.Binary(t), "adapt", "--config", gateway.mounted("/etc/caddy/Caddyfile"))
	for _, want := range []string{`"listen":["0.0.0.0:443"]`, `"host":["mcp.example.com"]`, `"upstreams":["mine:8000"]`, `"grace_period"`} {
		if !strings.Contains(adapted, want) {
			t.Errorf("want %s in %s", want, adapted)
		}
	}
}

func TestScaledStackCountsOnceAndSurvivesAGateway(t *testing.T) {
	running := composeConfig(t, scaled).up(t)
	edge := running["edge"]
	session := "Mcp-Session-Id: " + edge.Post(t, testbed.Hello).Header.Get("Mcp-Session-Id")
	for remaining := 598; remaining > 594; remaining-- {
		reply := edge.Post(t, hello, session, "X-Forwarded-For: 203.0.113."+strconv.Itoa(remaining%100))
		expect(t, "a call in the session", reply, 200, "hello")
		expectHeader(t, reply, "RateLimit-Remaining", strconv.Itoa(remaining))
	}
	awaitLog(t, running["gateway"], `"tool":"echo"`)
	awaitLog(t, running["gateway-2"], `"tool":"echo"`)

	running["gateway"].Terminate()
	running["gateway"].Exited(10 * time.Second)
	for range 2 {
		expect(t, "a call with one gateway down", edge.Post(t, hello, session), 200, "hello")
	}
}

func TestImageHealthCheckNeedsNoSiteName(t *testing.T) {
	testbed.Program(t, "wget", "the package wget")
	check := regexp.MustCompile(`(?m)^HEALTHCHECK .* CMD (.*)$`).FindStringSubmatch(readShipped(t, "deploy/Dockerfile"))[1]
	g := testbed.StartGateway(t, startDemo(t), "hosts mcp.example.com")
	run(t, g.Dir, g.Env, "sh", "-c", check)

	g.Kill()
	dead := exec.Command("sh", "-c", check)
	dead.Env = g.Env
	if dead.Run() == nil {
		t.Error("the check passes with no gateway")
	}
}
