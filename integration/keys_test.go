package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

func createKey(t *testing.T, g *testbed.Gateway, account string, flags ...string) string {
	t.Helper()
	return withKey(g.Run(t, append([]string{"mcp", "key", "create", "--account", account}, flags...)...))
}

func keyIDs(t *testing.T, g *testbed.Gateway) (ids []string) {
	t.Helper()
	var keys []struct{ ID string }
	if err := json.Unmarshal([]byte(g.Run(t, "mcp", "key", "list", "--json")), &keys); err != nil {
		t.Fatal(err)
	}
	for _, key := range keys {
		ids = append(ids, key.ID)
	}
	return ids
}

func TestRevocationReachesEveryInstanceAndEndsStreams(t *testing.T) {
	for name, settings := range map[string]func(*testing.T) string{
		"file":  func(t *testing.T) string { return "keys file " + filepath.Join(t.TempDir(), "keys.json") },
		"Redis": func(t *testing.T) string { return "keys redis\nredis " + testbed.StartRedis(t).URL + patient },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pair := startSeveral(t, 2, testbed.AsEvents, settings(t))
			key := createKey(t, pair[0], "acme")
			id := keyIDs(t, pair[1])[0]
			bystander := listen(t, pair[1], createKey(t, pair[0], "other"))

			stream := listen(t, pair[1], key)
			pair[0].Run(t, "mcp", "account", "suspend", "acme")
			ends(t, stream)
			refused(t, pair[1].Post(t, echo, key), 403, -31403)
			pair[0].Run(t, "mcp", "account", "resume", "acme")
			becomes(t, pair[1], 200, key)

			stream = listen(t, pair[1], key)
			pair[1].Reload(t)
			pair[0].Run(t, "mcp", "key", "delete", id)
			ends(t, stream)
			becomes(t, pair[0], 401, key)
			refused(t, pair[1].Post(t, echo, key), 401, -31401)
			contains(t, admin(t, pair[1], "/mcp/status"), `"streams":1,`)
			_ = bystander.Body.Close()
		})
	}
}

func TestLimitsFollowKeysPlansAndAccounts(t *testing.T) {
	t.Parallel()
	g, up := start(t, testbed.AsJSON, "keys file keys.json { optional }", "limit requests 1/1m { plan pro 3 }",
		"limit team 4/1m { per account }", "tools { plan pro search }")
	free, pro, colleague := createKey(t, g, "solo"), createKey(t, g, "acme", "--plan", "pro"), createKey(t, g, "acme", "--plan", "pro")
	statuses(t, g, echo, []int{200, 429})
	refused(t, g.Post(t, search, free), 200, -32602)
	statuses(t, g, search, []int{200, 200, 200, 429}, pro, "X-Gateway-Plan: gold")
	equal(t, "an early refusal of a verified key", standing(g.Post(t, echo, colleague, "Origin: null")), "403 1/4")
	statuses(t, g, echo, []int{200, 429}, strings.Replace(colleague, "Bearer ", "bearer   ", 1))

	sent := up.Seen("search")[0].Request.Header
	equal(t, "headers upstream", fmt.Sprint(sent["Authorization"], sent["X-Gateway-Account"], sent["X-Gateway-Plan"]), "[] [acme] [pro]")
	contains(t, strings.Join(keyIDs(t, g), " "), sent.Get("X-Gateway-Key-Id"))
	refused(t, g.Post(t, echo, strings.Replace(free, "Bearer ", "", 1)), 401, -31401)
}

func TestAFirstProbeLearnsThatItNeedsAKey(t *testing.T) {
	t.Parallel()
	g, _ := start(t, testbed.AsJSON, "keys file keys.json")
	r := g.Post(t, "", "Content-Type: application/octet-stream")
	equal(t, "the challenge", fmt.Sprint(r.Status, r.Header.Get("WWW-Authenticate")), "401Bearer")
	contains(t, g.Do(t, http.MethodPost, "/register", "{}").Body, "Authorization: Bearer")
	equal(t, "a preflight", g.Do(t, http.MethodOptions, "/mcp", "", "Origin: http://localhost").Status, 204)
}

func TestWrongKeysCountAgainstTheirAddress(t *testing.T) {
	eachStore(t, func(t *testing.T, start starter) {
		accounts := testbed.StartUpstream(t, func(x *testbed.Exchange) {
			time.Sleep(20 * time.Millisecond)
			if key, good := strings.CutPrefix(x.Request.Header.Get("Authorization"), "Bearer good"); good {
				_, _ = fmt.Fprintf(x, `{"id":"k%s"}`, key)
			} else {
				x.WriteHeader(http.StatusUnauthorized)
			}
		})
		g, _ := start(t, testbed.AsJSON, "keys service "+accounts.URL, "limit requests 5/1m")
		var all sync.WaitGroup
		got := make([]int, 20)
		for i := range got {
			all.Go(func() { got[i] = g.Post(t, echo, withKey(fmt.Sprint("good", i))).Status })
		}
		all.Wait()
		equal(t, "new keys admitted at once", strings.Count(fmt.Sprint(got), "200"), 20)
		for i := range got {
			all.Go(func() { got[i] = g.Post(t, echo, withKey(fmt.Sprint("wrong", i))).Status })
		}
		all.Wait()
		equal(t, "401s, 429s and lookups", fmt.Sprint(strings.Count(fmt.Sprint(got), "401"), strings.Count(fmt.Sprint(got), "429"), len(accounts.Seen(""))-20), "5 15 5")
		g.Reload(t)
		served(t, g.Post(t, echo, withKey("good1")))
		served(t, g.Post(t, echo, withKey("good99"), from("192.0.2.1")))
	})
}

func TestAKeyThatCannotBeVerifiedIsNeverAdmitted(t *testing.T) {
	t.Parallel()
	redis := testbed.StartRedis(t)
	g, _ := start(t, testbed.AsJSON, "keys redis", "redis "+redis.URL+" { when_down local; timeout 1s }")
	key := createKey(t, g, "acme")
	redis.Kill()
	r := g.Post(t, echo, key)
	refused(t, r, 503, -31503)
	equal(t, "the wait", retryAfter(t, r), 30*time.Second)
}

func TestASessionBelongsToItsCallerOnEveryInstance(t *testing.T) {
	t.Parallel()
	pair := startSeveral(t, 2, stateful("upstreams-own"), "keys file "+filepath.Join(t.TempDir(), "keys.json")+" { optional }")
	owner, other := createKey(t, pair[0], "acme"), createKey(t, pair[0], "acme")
	session := openSession(t, pair[0], owner)
	lacks(t, session, "upstreams-own")
	for _, g := range pair {
		served(t, g.Post(t, echo, session, owner))
		refused(t, g.Post(t, echo, session, other), 404, -31404)
		refused(t, g.Post(t, echo, session), 404, -31404)
		refused(t, g.Post(t, echo, "Mcp-Session-Id: upstreams-own", other), 404, -31404)
		equal(t, "another's DELETE", g.Do(t, http.MethodDelete, "/mcp", "", session, other).Status, 404)
	}
	anonymous := openSession(t, pair[0], from("192.0.2.1"))
	served(t, pair[1].Post(t, echo, anonymous, from("192.0.2.1")))
	refused(t, pair[1].Post(t, echo, anonymous, from("192.0.2.2")), 404, -31404)
}

func TestAKeyThatWasPrintedIsNeverLost(t *testing.T) {
	t.Parallel()
	pair := startSeveral(t, 2, testbed.AsJSON, "keys file "+filepath.Join(t.TempDir(), "keys.json"))
	var mu sync.Mutex
	var printed []string
	for round := range 3 {
		var all sync.WaitGroup
		first := make(chan struct{}, 8)
		for i := range cap(first) {
			all.Go(func() {
				key, _, err := pair[i%2].Try(t, "mcp", "key", "create", "--account", "acme")
				if first <- struct{}{}; err == nil {
					mu.Lock()
					printed = append(printed, key)
					mu.Unlock()
				}
			})
		}
		<-first
		pair[round%2].Kill()
		all.Wait()
		pair[round%2].Restart(t)
	}
	equal(t, "at least the survivor's commands succeeded", len(printed) >= 12, true)
	for _, key := range printed {
		served(t, pair[0].Post(t, echo, withKey(key)))
	}
}

func TestAFullDiskLosesNoKey(t *testing.T) {
	t.Parallel()
	g := testbed.NewGateway(t)
	g.WriteSite(t, testbed.Directive(testbed.StartUpstream(t, testbed.AsJSON).Address, "keys file keys.json"))
	cmd := exec.Command("sh", "-c", `ulimit -f 2 && exec "$0" run --config Caddyfile 2>/dev/null`, testbed.Binary(t))
	cmd.Dir, cmd.Env = g.Dir, g.Env
	testbed.Start(t, cmd, g.Address)
	var keys []string
	for range 30 {
		key, _, err := g.Try(t, "mcp", "key", "create", "--account", strings.Repeat("a", 60))
		if err != nil {
			equal(t, "what a failed command prints", key, "")
			break
		}
		keys = append(keys, key)
	}
	equal(t, "the disk filled up after some keys", len(keys) > 0 && len(keys) < 30, true)
	equal(t, "keys", len(keyIDs(t, g)), len(keys))
	for _, key := range keys {
		served(t, g.Post(t, echo, withKey(key)))
	}
}

func TestNoCredentialIsKeptAnywhere(t *testing.T) {
	t.Parallel()
	const resource, upstreamSecret = "https://mcp.example.com/mcp", "upstream-hunter2"
	issuer, redis, ctx := testbed.StartIssuer(t), testbed.StartRedis(t, "--rdbcompression", "no"), context.Background()
	up := testbed.StartUpstream(t, func(x *testbed.Exchange) {
		if strings.Contains(x.Body, "search") {
			x.Stream("")
			x.Break()
		}
		testbed.AsJSON(x)
	})
	for _, variant := range [][2]string{{"keys file keys.json", up.Address}, {"keys redis\nreverse_proxy " + up.Address, ""}} {
		g := testbed.NewGateway(t, "SECRET="+upstreamSecret)
		g.WriteSite(t, "log\n"+testbed.Directive(variant[1], variant[0], "redis "+redis.URL+patient, "upstream_header X-Key {env.SECRET}",
			"oauth "+issuer.URL+" { resource "+resource+" }"))
		g.EditCaddyfile(t, "auto_https off", "auto_https off\ndebug")
		g.Restart(t)
		key, token := g.Run(t, "mcp", "key", "create", "--account", "acme"), issuer.Token(resource)
		for _, credential := range []string{key, token} {
			served(t, g.Post(t, echo, withKey(credential)))
			g.Post(t, search, withKey(credential))
			g.Post(t, echo, withKey(credential+"x"))
		}

		redis.Client.Save(ctx)
		everything := []string{g.Log(), g.Run(t, "mcp", "key", "list"), admin(t, g, "/config/"), admin(t, g, "/metrics"), admin(t, g, "/mcp/status")}
		for _, dir := range []string{g.Dir, redis.Client.ConfigGet(ctx, "dir").Val()["dir"]} {
			_ = filepath.WalkDir(dir, func(path string, _ os.DirEntry, _ error) error {
				data, _ := os.ReadFile(path)
				everything = append(everything, path, string(data))
				return nil
			})
		}
		all := strings.Join(everything, "\n")
		contains(t, all, "autosave.json", "dump.rdb", "acme")
		lacks(t, all, key[len(key)-16:], token[len(token)-16:], upstreamSecret)
	}
	for _, x := range up.Calls() {
		equal(t, "credentials upstream", x.Request.Header.Get("Authorization")+x.Request.Header.Get("X-Key"), upstreamSecret)
	}
}

func TestOAuthWithoutAResourceTrustsOnlyAVouchedHost(t *testing.T) {
	t.Parallel()
	issuer := testbed.StartIssuer(t)
	g, _ := start(t, testbed.AsJSON, "oauth "+issuer.URL+" { scopes read }")
	served(t, g.Post(t, echo, withKey(issuer.Token(g.URL, "read"))))
	refused(t, g.Post(t, echo, "Host: localhost:9", withKey(issuer.Token("http://localhost:9/mcp", "read"))), 401, -31401)

	metadata := "http://" + g.Address + "/.well-known/oauth-protected-resource/mcp"
	equal(t, "the challenge", g.Post(t, echo, withKey(issuer.Token(g.URL))).Header.Get("WWW-Authenticate"),
		`Bearer error="insufficient_scope", resource_metadata="`+metadata+`", scope="read"`)
	for _, suffix := range []string{"", "/mcp"} {
		contains(t, g.Do(t, http.MethodGet, "/.well-known/oauth-protected-resource"+suffix, "").Body, `"resource":"`+g.URL+`"`, issuer.URL)
	}
	equal(t, "another resource", g.Do(t, http.MethodGet, "/.well-known/oauth-protected-resource/x", "").Status, 404)
}

func TestTheUpstreamsOwnOAuth(t *testing.T) {
	eachForwarder(t, func(t *testing.T, start starter) {
		behave := func(x *testbed.Exchange) {
			switch x.Request.URL.Path {
			case "/mcp":
				x.Header().Set("WWW-Authenticate", `Bearer resource_metadata="https://mcp.example.com/m"`)
				x.WriteHeader(http.StatusUnauthorized)
			case "/authorize":
				http.Redirect(x, x.Request, x.Request.URL.Query().Get("to"), http.StatusFound)
			default:
				_, _ = io.WriteString(x, x.Request.Header.Get("Cookie")+x.Body)
			}
		}
		plain, _ := start(t, behave)
		for range 2 {
			contains(t, plain.Post(t, echo).Header.Get("WWW-Authenticate"), "mcp.example.com/m")
		}
		logged(t, plain, "oauth upstream", 1)

		g, up := start(t, behave, "oauth upstream /login/*")
		for _, path := range []string{"/token", "/register", "/login/step"} {
			equal(t, path, g.Do(t, http.MethodPost, path, "a=1", "Cookie: c=1", "Content-Type: application/x-www-form-urlencoded; charset=ISO-8859-1").Body, "c=1a=1")
		}
		equal(t, "discovery", g.Do(t, http.MethodGet, "/.well-known/oauth-authorization-server/mcp", "").Status, 200)
		for to, want := range map[string]string{"http://localhost:7/callback": "http://localhost:7/callback", up.URL + "/login/step": "http://" + g.Address + "/login/step"} {
			equal(t, "a redirect", g.Do(t, http.MethodGet, "/authorize?to="+to, "").Header.Get("Location"), want)
		}
		for _, path := range []string{"/register", "/login/../mcp", "/login/%252e%252e/mcp", "/.well-known/openid-configuration"} {
			g.Do(t, http.MethodPost, path, echo)
		}
		for _, body := range []string{`{"x":NaN,` + echo[1:], strings.ToUpper(echo[:10]) + echo[10:], "\uFEFF" + echo, "\x00" + echo, " [" + echo + "]"} {
			g.Do(t, http.MethodPost, "/token", body)
		}
		g.Do(t, http.MethodPost, "/token", "+AHs-"+echo[1:], "Content-Type: application/json; charset=utf-7")
		contains(t, g.Do(t, http.MethodPost, "/register", `{"client_name":"a","method":"b"}`, `Content-Type: application/json; charset="utf-8"`).Body, "client_name")
		equal(t, "calls that went round the checks", len(up.Calls()), 0)
	})
}

func TestAValidKeyDoesNotPayForItsNeighbours(t *testing.T) {
	t.Parallel()
	g, _ := start(t, testbed.AsJSON, "keys file keys.json", "limit requests 2/1m { per address }")
	statuses(t, g, echo, []int{401, 401, 429}, withKey("wrong"))
	served(t, g.Post(t, echo, createKey(t, g, "acme")))
}

func TestUnderAPathPrefix(t *testing.T) {
	t.Parallel()
	issuer, up := testbed.StartIssuer(t), testbed.StartUpstream(t, testbed.AsJSON)
	g := testbed.StartSite(t, "handle_path /team/* {\n"+testbed.Directive(up.Address, "oauth "+issuer.URL)+"\n}")
	base := "http://" + g.Address + "/team"
	contains(t, g.Do(t, http.MethodGet, "/team/sse", "").Body, base+"/mcp")
	served(t, g.Do(t, http.MethodPost, "/team/mcp", echo, withKey(issuer.Token(base+"/mcp"))))
	r := g.Do(t, http.MethodPost, "/team/mcp", echo, withKey(issuer.Token(g.URL)))
	contains(t, r.Header.Get("WWW-Authenticate"), "invalid_token", base+"/.well-known/oauth-protected-resource/mcp")
	contains(t, g.Do(t, http.MethodGet, "/team/.well-known/oauth-protected-resource/mcp", "").Body, `"resource":"`+base+`/mcp"`)
}
