package caddymodule

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	_ "github.com/caddyserver/caddy/v2/modules/standard"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "mcpgate")
	if err = errors.Join(err, os.Setenv("XDG_DATA_HOME", home), os.Setenv("XDG_CONFIG_HOME", home)); err != nil {
		panic(err)
	}
	defer os.RemoveAll(home)
	m.Run()
}

func adapt(text string) ([]byte, error) {
	adapted, _, err := caddyconfig.GetAdapter("caddyfile").Adapt([]byte(text), nil)
	return adapted, err
}

// load provisions a Caddyfile without starting it, as "caddy validate" does.
func load(text string) error {
	adapted, err := adapt(text)
	if err != nil {
		return err
	}
	var cfg caddy.Config
	if err := caddy.StrictUnmarshalJSON(adapted, &cfg); err != nil {
		return err
	}
	return caddy.Validate(&cfg)
}

// site puts settings on line 3 and after. A semicolon and a space stand for a line break.
func site(settings string) string {
	return ":8080 {\nmcp_gateway localhost:3000 {\n" + strings.ReplaceAll(settings, "; ", "\n") + "\n}\n}\n"
}

// handlerJSON returns the first handler, without the lines that it was written at.
func handlerJSON(t *testing.T, text string) string {
	adapted, err := adapt(text)
	if err != nil {
		t.Fatal(err)
	}
	var cfg struct {
		Apps struct {
			HTTP struct {
				Servers map[string]struct{ Routes []struct{ Handle []Handler } }
			}
		}
	}
	if err := json.Unmarshal(adapted, &cfg); err != nil {
		t.Fatal(err)
	}
	h := cfg.Apps.HTTP.Servers["srv0"].Routes[0].Handle[0]
	h.WrittenAt = nil
	indented, _ := json.MarshalIndent(h, "", "\t")
	return string(indented) + "\n"
}

func read(t testing.TB, path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestEverySettingReachesJSONHoweverTheFileWasSaved(t *testing.T) {
	written, want := read(t, "testdata/everything.Caddyfile"), read(t, "testdata/everything.json")
	for name, text := range map[string]string{
		"plain":  written,
		"CRLF":   strings.ReplaceAll(written, "\n", "\r\n"),
		"BOM":    "\uFEFF" + written,
		"spaces": strings.NewReplacer("\t", "  ", "\n", "  \n").Replace(written),
		"case":   strings.NewReplacer("POST", "post", "strict", "Strict", "/min", "/MIN", "KiB", " kib", "loopback", "LOOPBACK", " off", " OFF").Replace(written),
	} {
		if got := handlerJSON(t, text); got != want {
			t.Errorf("%s gives:\n%s", name, got)
		}
	}
}

func TestAWrongSettingNamesItsLineAndItsFix(t *testing.T) {
	file := func(text string) string { return testbed.WriteFile(t, filepath.Join(t.TempDir(), "file.json"), text) }
	for _, c := range []struct {
		settings string
		line     int
		fix      string
	}{
		{"max-body 1MB", 3, "write max_body"},
		{"nonsense", 3, "write one of name, path"},
		{"max_body lots", 3, "like 64KiB"},
		{"max_batch", 3, "write: max_batch <n>|off"},
		{"max_batch 0", 3, "from 1"},
		{"name a:b", 3, "letters, digits"},
		{"path mcp", 3, "like /mcp"},
		{"path /health", 3, "choose another"},
		{"hosts https://a.example", 3, "no scheme"},
		{"hosts bad/one; hosts a.example", 3, "not a host name"},
		{"hosts a.example; hosts bad/one", 4, "not a host name"},
		{"origins *", 3, "self, loopback, https"},
		{"http_methods GET", 3, "add POST"},
		{"accept loose", 3, "repair or strict"},
		{"accept strict {; a; }", 3, "takes no block"},
		{"burst 5/concurrent", 3, "like 200/1s"},
		{"limit 600/1m", 3, "write: limit <name>"},
		{"limit a 1/1y", 3, "like 30s"},
		{"limit a 1/1m; limit a 2/1m", 4, "already set at Caddyfile:3"},
		{"limit a 1/1m {; tools x; per key; }", 5, "caller, address, account or all"},
		{"limit a 1/1m {; from 10.0.0.0/33 5; }", 4, "like 203.0.113.0/24"},
		{"limit a 1/1m {; over refuse mode x; }", 4, "only degrade"},
		{"limit a 1/1m {; tools [; }", 4, "close each ["},
		{"tools {; deny a, b; }", 4, "separate values with spaces"},
		{"tools {; lock missing.json; }", 4, "missing.json"},
		{"tools {; validate; schema a missing.json; }", 5, "missing.json"},
		{"redis redis://127.0.0.1:1", 3, "name my-service"},
		{"name a; redis :hunter2@127.0.0.1:1", 4, "redis://host:6379"},
		{"name a; redis redis://:hunter2@127.0.0.1:1 {; mode sentinel; }", 4, "master_name"},
		{"name a; redis {env.MCPGATE_UNSET}", 4, "{env.MCPGATE_UNSET} is empty"},
		{"keys redis", 3, "need the redis setting"},
		{"keys file", 3, "write: keys file <path>"},
		{"oauth example.com", 3, "https://"},
		{"upstream_header Authorization Bearer hunter2", 3, `"<value>"`},
		{"upstream_header Host x", 3, "upstream_host"},
		{"upstream_header X-User {remote_host}", 3, "header_up"},
		{"max_result 100 Ask for less", 3, `"<advice>"`},
		{"tools {; deny 'admin_*'; }", 4, "straight double quotes"},
		{"tools {; deny “admin_*”; }", 4, "straight double quotes"},
		{`tools {; deny "a b"; }`, 4, "each value by itself"},
		{"max_result 64 000", 3, "like 64000"},
		{"timeout 1m 30s", 3, "like 1m30s"},
		{"name a; redis redis://:12/hunter2@127.0.0.1:1", 4, "percent-encode"},
		{"tools {; schema a " + file(`{"name":"a","inputSchema":{}}`) + "; }", 4, "keep only its inputSchema"},
		{"tools {; schema a " + file("{\n\"type\":\"object\",\n}") + "; }", 4, "line 3 is not JSON"},
		{"tools {; schema a " + file(`{"maximum":"5"}`) + "; }", 4, "Schema: at '/maximum': got string"},
		{"timeout 30", 3, "like 100ms"},
		{"reverse_proxy localhost:3001", 3, "remove one or the other"},
		{"server_card " + file("{\n\"name\": “x”}"), 3, "line 2 is not JSON"},
		{"health {; as text/plain missing.txt; }", 4, "missing.txt"},
	} {
		err := fmt.Sprint(load(site(c.settings)))
		if !strings.Contains(err, fmt.Sprint("at Caddyfile:", c.line)) || !strings.Contains(err, c.fix) || strings.Contains(err, "hunter2") {
			t.Errorf("%s gives: %s", c.settings, err)
		}
	}
}

func TestFaultsOfAWholeFile(t *testing.T) {
	const proxies = "{\nservers {\ntrusted_proxies static private_ranges\n%s}\n}\n"
	other := func(settings string) string { return strings.Replace(site(settings), "8080", "8081", 1) }
	for text, want := range map[string]string{
		":8080 {\nmcp_gateway\n}":                                      "mcp_gateway localhost:3000, at Caddyfile:2",
		fmt.Sprintf(proxies, "") + site(""):                            "add trusted_proxies_strict to the global servers option, at Caddyfile:7",
		fmt.Sprintf(proxies, "trusted_proxies_strict\n") + site(""):    "<nil>",
		site("max_batch 2") + other("max_batch 3"):                     "give each a name of its own",
		site("max_batch 2") + other("max_batch 2"):                     "<nil>",
		site("max_batch 2") + other("max_batch 3; name another"):       "<nil>",
		":8080 {\nmcp_gateway {\nreverse_proxy /x localhost:1\n}\n}\n": "remove the matcher /x",
	} {
		if err := fmt.Sprint(load(text)); !strings.Contains(err, want) {
			t.Errorf("%s gives: %s", text, err)
		}
	}
	if running := runningGateways(); len(running) > 0 {
		t.Errorf("%d gateways are left running", len(running))
	}
}

// FuzzCaddyfile holds that a block never panics the adapter, and that what it
// accepts survives JSON with the same meaning.
func FuzzCaddyfile(f *testing.F) {
	_, block, _ := strings.Cut(read(f, "testdata/everything.Caddyfile"), "{\n\t\tname")
	f.Add("name" + strings.TrimSuffix(block, "\t}\n}\n"))
	f.Add("limit a 1/s {\nover degrade a `[1]`\n}\nkeys service http://a {\ncache 0s\n}")
	f.Fuzz(func(t *testing.T, settings string) {
		if strings.Contains(settings, "import") || strings.Contains(settings, "{$") || !utf8.ValidString(settings) {
			return // these read the machine, or are changed by any JSON encoder
		}
		text := ":8080 {\nmcp_gateway localhost:3000 {\n" + settings + "\n}\n}\n"
		blocks, err := caddyfile.Parse("Caddyfile", []byte(text))
		if err != nil || len(blocks) != 1 || len(blocks[0].Segments) != 1 {
			return // not one block of ours
		}
		parsed, err := parseCaddyfile(httpcaddyfile.Helper{Dispenser: caddyfile.NewDispenser(blocks[0].Segments[0])})
		if err != nil {
			return
		}
		first, err := json.Marshal(parsed)
		var again Handler
		if err = errors.Join(err, caddy.StrictUnmarshalJSON(first, &again), again.validate(&again.Gateway)); err != nil {
			t.Fatalf("%s: %v", first, err)
		}
		if second, _ := json.Marshal(again); string(second) != string(first) {
			t.Fatalf("%s becomes %s", first, second)
		}
	})
}
