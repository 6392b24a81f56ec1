package integration

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

// eachStore runs a test with counters in memory and in Redis.
func eachStore(t *testing.T, test func(*testing.T, starter)) {
	t.Parallel()
	t.Run("memory", func(t *testing.T) { test(t, start) })
	t.Run("Redis", func(t *testing.T) {
		test(t, func(t *testing.T, behave func(*testbed.Exchange), settings ...string) (*testbed.Gateway, *testbed.Upstream) {
			return start(t, behave, append(settings, "redis "+testbed.StartRedis(t).URL+patient)...)
		})
	})
}

func standing(r testbed.Reply) string {
	return fmt.Sprint(r.Status, " ", r.Header.Get("RateLimit-Remaining"), "/", r.Header.Get("RateLimit-Limit"))
}

func retryAfter(t *testing.T, r testbed.Reply) time.Duration {
	t.Helper()
	seconds, err := strconv.Atoi(r.Header.Get("Retry-After"))
	if err != nil {
		t.Fatalf("no Retry-After: %d %s", r.Status, r.Body)
	}
	return time.Duration(seconds) * time.Second
}

func TestHeadersFollowTheTightestRefusingLimit(t *testing.T) {
	eachStore(t, func(t *testing.T, start starter) {
		g, _ := start(t, testbed.AsJSON, "limit requests 5/1m", "limit searches 2/1h { tools search }", "limit watch 1/1m { over log }")
		equal(t, "a call", standing(g.Post(t, echo)), "200 4/5")
		equal(t, "a search", standing(g.Post(t, search)), "200 1/2")
		equal(t, "two searches", standing(g.Post(t, testbed.Batch(search, search))), "429 1/2")
		equal(t, "three searches", standing(g.Post(t, testbed.Batch(search, search, search))), "400 1/2")
		equal(t, "a call, after refusals that cost nothing", standing(g.Post(t, echo)), "200 2/5")
		served(t, g.Post(t, search))
		r := g.Post(t, search)
		toolError(t, r, "retry after "+r.Header.Get("RateLimit-Reset")+" seconds")
		equal(t, "a refusal before the rate check", standing(g.Post(t, echo, "Origin: null")), "403 /")
		contains(t, admin(t, g, "/metrics"), `caddy_mcp_gateway_over_limit_total{action="log",gateway="test",limit="watch"}`)
	})
}

func TestARetryAfterTheAnnouncedWaitIsAdmitted(t *testing.T) {
	eachStore(t, func(t *testing.T, start starter) {
		g, _ := start(t, testbed.AsJSON, "limit requests 2/3s", "limit slow 2/5s")
		served(t, g.Post(t, testbed.Batch(echo, echo)))
		r := g.Post(t, echo)
		if refused(t, r, 429, -31429); retryAfter(t, r) > 5*time.Second {
			t.Fatalf("asked to wait %v", retryAfter(t, r))
		}
		time.Sleep(retryAfter(t, r))
		served(t, g.Post(t, echo))
	})
}

func TestTheSecondAllowance(t *testing.T) {
	eachStore(t, func(t *testing.T, start starter) {
		g, _ := start(t, testbed.AsEvents, "limit requests 5/1m", "limit all 5/1m { per all }")
		statuses(t, g, strings.Replace(echo, `"id":7,`, "", 1), []int{202, 202, 202, 202, 202, 429})
		statuses(t, g, testbed.Request("notifications/with_an_id"), []int{429})
		statuses(t, g, initialized, []int{202})
		statuses(t, g, `{"jsonrpc":"2.0","id":"s1","result":{}}`, []int{202})
		statuses(t, g, testbed.Request("server/discover"), []int{200})
		listen(t, g)
		equal(t, "DELETE", standing(g.Do(t, http.MethodDelete, "/mcp", "")), "405 0/5")
		statuses(t, g, initialized, []int{429})
	})
}

func TestAHandshakeFitsTheDefaults(t *testing.T) {
	t.Parallel()
	g, _ := start(t, testbed.AsJSON)
	for range 20 {
		served(t, g.Post(t, testbed.Hello))
		statuses(t, g, initialized, []int{202})
		served(t, g.Post(t, list))
	}
}

func TestWhoSharesACount(t *testing.T) {
	eachStore(t, func(t *testing.T, start starter) {
		g, _ := start(t, testbed.AsJSON,
			"limit requests 1/1m { from 198.51.100.0/24 2; from 198.51.100.7 off; retry_after 5m }",
			"limit lists 1/30d { methods */list; per all }",
			"burst 4/1m { from 198.51.100.7/32 off }")
		statuses(t, g, echo, []int{200, 200, 429}, from("198.51.100.1"))
		statuses(t, g, echo, []int{200, 200, 200, 200, 200}, from("198.51.100.7"))
		equal(t, "the least wait", retryAfter(t, g.Post(t, echo, from("198.51.100.1"))), 5*time.Minute)
		contains(t, g.Post(t, echo, from("198.51.100.1")).Body, "too_many_requests")
		statuses(t, g, list, []int{200}, from("192.0.2.1"))
		statuses(t, g, list, []int{429}, from("192.0.2.2"))
		statuses(t, g, echo, []int{200}, from("192.0.2.2"))
	})
}

func TestDegrade(t *testing.T) {
	eachStore(t, func(t *testing.T, start starter) {
		g, up := start(t, testbed.AsJSON, "limit a 1/1m { tools search; over degrade mode lexical }", "limit b 1/1m { tools search; over degrade depth 1 }")
		served(t, g.Post(t, search))
		served(t, g.Post(t, testbed.Batch(testbed.Call("search", `"n":1.50,"mode":"deep"`), echo)))
		served(t, postModern(t, g, "tools/call", "search", "Mcp-Param-How: deep"))
		calls := up.Calls()
		equal(t, "the first call", calls[0].Body+calls[0].Request.Header.Get("X-Gateway-Degraded"), search)
		equal(t, "the batch", calls[1].Body, testbed.Batch(testbed.Call("search", `"n":1.50,"mode":"lexical","depth":1`), echo))
		equal(t, "the limits", calls[1].Request.Header.Get("X-Gateway-Degraded"), "a, b")
		equal(t, "the mirrored argument", calls[2].Request.Header.Get("Mcp-Param-How"), "lexical")
	})
}

func stallSearches(x *testbed.Exchange) {
	if strings.Contains(x.Body, "search") || strings.Contains(x.Body, "listen") {
		x.Stream("")
		x.Stall()
		return
	}
	testbed.AsEvents(x)
}

func TestConcurrentSlots(t *testing.T) {
	eachStore(t, func(t *testing.T, start starter) {
		g, _ := start(t, stallSearches, "limit slow 1/concurrent")
		listen(t, g)
		g.Open(t, http.MethodPost, "/mcp", strings.NewReader(testbed.Request("subscriptions/listen")))
		for range 20 {
			served(t, g.Post(t, echo))
		}
		held := g.Open(t, http.MethodPost, "/mcp", strings.NewReader(search))
		refused(t, g.Post(t, echo), 429, -31429)
		statuses(t, g, initialized, []int{202})
		g.Reload(t)
		refused(t, g.Post(t, echo), 429, -31429)
		_ = held.Body.Close()
		testbed.Eventually(t, 5*time.Second, "a client that left gives its slot back", func() bool { return g.Post(t, echo).Status == 200 })
	})
}

func TestMaxOpen(t *testing.T) {
	t.Parallel()
	g, _ := start(t, testbed.AsEvents, "max_open 2 { from 192.0.2.0/24 off }")
	first := listen(t, g)
	listen(t, g)
	refused(t, g.Post(t, echo), 429, -31429)
	equal(t, "a third stream", g.Do(t, http.MethodGet, "/mcp", "").Status, 429)
	statuses(t, g, initialized, []int{202})
	for range 3 {
		listen(t, g, from("192.0.2.1"))
	}
	_ = first.Body.Close()
	testbed.Eventually(t, 5*time.Second, "a closed stream makes room", func() bool { return g.Post(t, echo).Status == 200 })
}

func TestCountersOutliveReloadsEvenFailedOnes(t *testing.T) {
	eachStore(t, func(t *testing.T, start starter) {
		g, _ := start(t, testbed.AsJSON, "limit requests 2/1m")
		served(t, g.Post(t, echo))
		g.Reload(t)
		served(t, g.Post(t, echo))

		g.EditCaddyfile(t, "2/1m", "3/1m\nswitched_off\nserver_card missing.json")
		if _, stderr, err := g.Try(t, "reload", "--config", "Caddyfile"); err == nil || !strings.Contains(stderr, "Caddyfile:14") {
			t.Fatalf("the reload gives %v, %s", err, stderr)
		}
		refused(t, g.Post(t, echo), 429, -31429)
		g.EditCaddyfile(t, "\nswitched_off\nserver_card missing.json", "")
		g.Reload(t)
		statuses(t, g, echo, []int{200, 429})
		lacks(t, g.Log(), "Redis is unavailable")
	})
}

func TestALimitThatRefusesOutranksAToolError(t *testing.T) {
	t.Parallel()
	g, _ := start(t, testbed.AsJSON, "limit requests 1/1m", "limit searches 1/1h { tools search }")
	served(t, g.Post(t, search))
	r := g.Post(t, search)
	refused(t, r, 429, -31429)
	equal(t, "waits for the longer", retryAfter(t, r) > time.Minute, true)
}
