package main

import (
	"embed"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"text/template"
	"time"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

// peer is another proxy with a limit in Redis. It writes no access log and
// keeps no metrics, which favours it.
type peer struct {
	name string
	// command runs in a directory that holds the files of peers/.
	command []string
	// version is the argument that makes it print its version first.
	version string
	install string
	// needs are patterns for files that its other packages bring.
	needs []string
}

var (
	traefik = peer{
		name:    "Traefik with Redis",
		command: []string{"traefik", "--configFile=traefik.yml"},
		version: "version",
		install: "the package traefik, from conda-forge",
	}
	nginx = peer{
		name:    "nginx with Lua and Redis",
		command: []string{"nginx", "-p", "./", "-c", "nginx.conf"},
		version: "-v",
		install: "the packages nginx, libnginx-mod-http-lua, lua-nginx-redis and lua-cjson",
		needs: []string{
			"/usr/lib/nginx/modules/ngx_http_lua_module.so",
			"/usr/share/lua/5.1/nginx/redis.lua",
			"/usr/lib/*/lua/5.1/cjson.so",
		},
	}
)

//go:embed peers
var peerFiles embed.FS

func (p peer) String() string { return p.name }

func (p peer) start(t *trial, s *stage) *proxy {
	cmd := exec.Command(p.find(t), p.command[1:]...)
	cmd.Dir = t.TempDir()
	address, redis := testbed.FreeAddress(t), testbed.StartRedis(t)
	values := map[string]string{"Address": address, "Upstream": s.upstreamAddress, "RedisPort": testbed.Port(redis.Address)}
	for _, file := range must(template.ParseFS(peerFiles, "peers/*")).Templates() {
		var text strings.Builder
		check(file.Execute(&text, values))
		testbed.WriteFile(t, filepath.Join(cmd.Dir, file.Name()), text.String())
	}

	process := testbed.Start(t, t.cores.Pin(cmd), address)
	// Traefik listens before it has read its routes.
	testbed.Eventually(t, 10*time.Second, p.name+" has a route", func() bool {
		return (&testbed.Gateway{Address: address}).Post(t, testbed.Hello).Status != http.StatusNotFound
	})
	return &proxy{process: processOf(process), redis: redisServers{redis}, plan: s.plan(address), forwards: true, counts: true}
}

// find returns the program's path and notes its version, or skips the peer.
func (p peer) find(t *trial) string {
	path := testbed.Program(t, p.command[0], p.install)
	for _, pattern := range p.needs {
		if must(filepath.Glob(pattern)) == nil {
			testbed.Missing(t, "there is no "+pattern+"; install "+p.install)
		}
	}
	firstLine, _, _ := strings.Cut(string(must(exec.Command(path, p.version).CombinedOutput())), "\n")
	_, version, _ := strings.Cut(firstLine, ":")
	t.report.note("%s: %s.", p.name, strings.TrimSpace(version))
	return path
}
