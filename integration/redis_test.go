package integration

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

const (
	redisGone = "Redis is unavailable"
	redisBack = "Redis is back"
)

func startSeveral(t *testing.T, n int, behave func(*testbed.Exchange), settings ...string) (all []*testbed.Gateway) {
	up := testbed.StartUpstream(t, behave)
	for range n {
		all = append(all, testbed.StartGateway(t, up.Address, settings...))
	}
	return all
}

// shares fails unless a new caller, with a limit of four, is held to it across two gateways.
func shares(t *testing.T, pair []*testbed.Gateway, patience time.Duration) {
	t.Helper()
	n := 0
	testbed.Eventually(t, patience, "the gateways share their counts", func() bool {
		n++
		caller := from(fmt.Sprintf("2001:db8:%x:%x::", time.Now().UnixMilli()&0xffff, n))
		return pair[0].Post(t, testbed.Batch(echo, echo, echo), caller).Status == 200 && pair[1].Post(t, testbed.Batch(echo, echo), caller).Status == 429
	})
}

func TestAFloodAcrossAWindowsEdge(t *testing.T) {
	for name, redis := range map[string]func(*testing.T) string{
		"standalone": func(t *testing.T) string { return testbed.StartRedis(t).URL + patient },
		"cluster":    func(t *testing.T) string { return testbed.StartCluster(t).URL + " { mode cluster; timeout 5s }" },
	} {
		t.Run(name, func(t *testing.T) {
			const count, window = 50, 2 * time.Second
			all := startSeveral(t, 3, testbed.AsJSON, "redis "+redis(t), "burst off", "limit requests 50/2s", "limit everyone 1000/1m { per all }")
			// A call is admitted at some moment between when it is sent and when it is answered.
			type span struct{ sent, answered time.Time }
			var mu sync.Mutex
			var admitted []span
			var flood sync.WaitGroup
			until := time.Now().Add(window*5/2 + 200*time.Millisecond)
			for i := range 9 {
				flood.Go(func() {
					for sent := time.Now(); sent.Before(until); sent = time.Now() {
						if all[i%3].Post(t, echo).Status == http.StatusOK {
							mu.Lock()
							admitted = append(admitted, span{sent, time.Now()})
							mu.Unlock()
						}
					}
				})
			}
			flood.Wait()
			for _, first := range admitted {
				within := slices.DeleteFunc(slices.Clone(admitted), func(s span) bool {
					return s.sent.Before(first.sent) || s.answered.Sub(first.sent) >= window
				})
				if len(within) > count {
					t.Fatalf("%d were admitted within one window", len(within))
				}
			}
			if len(admitted) < 2*count {
				t.Errorf("only %d were admitted in all", len(admitted))
			}
		})
	}
}

func TestTwoGatewaysAdmitExactlyTheLimit(t *testing.T) {
	t.Parallel()
	redis := testbed.StartRedis(t)
	pair := startSeveral(t, 2, testbed.AsJSON, "redis "+redis.URL+patient, "limit requests 6/5s")
	for i := range 6 {
		served(t, pair[i%2].Post(t, echo))
	}
	r := pair[0].Post(t, echo)
	refused(t, r, 429, -31429)
	time.Sleep(retryAfter(t, r))
	served(t, pair[1].Post(t, echo))
}

func TestAFloodPastTheLimitCostsRedisNothing(t *testing.T) {
	t.Parallel()
	redis := testbed.StartRedis(t)
	pair := startSeveral(t, 2, testbed.AsJSON, "redis "+redis.URL+patient, "burst off", "limit requests 2/1h")
	statuses(t, pair[0], echo, []int{200, 200, 429})
	statuses(t, pair[1], echo, []int{429})
	before := redis.Calls("evalsha")
	for i := range 200 {
		equal(t, "status", pair[i%2].Post(t, []string{echo, testbed.Batch(echo, echo), "nonsense"}[i%3]).Status, 429)
	}
	equal(t, "runs of the script", redis.Calls("evalsha"), before)
}

func TestLimitsHoldThroughRedisFaults(t *testing.T) {
	ctx := context.Background()
	for name, fault := range map[string]struct {
		begin, end func(*testing.T, *testbed.Redis)
		outages    int
	}{
		"killed":          {func(_ *testing.T, r *testbed.Redis) { r.Kill() }, func(t *testing.T, r *testbed.Redis) { r.Restart(t) }, 1},
		"frozen":          {func(_ *testing.T, r *testbed.Redis) { r.Freeze() }, func(_ *testing.T, r *testbed.Redis) { r.Thaw() }, 1},
		"emptied":         {func(_ *testing.T, r *testbed.Redis) { r.Client.FlushAll(ctx) }, func(*testing.T, *testbed.Redis) {}, 0},
		"scripts flushed": {func(_ *testing.T, r *testbed.Redis) { r.Client.ScriptFlush(ctx) }, func(*testing.T, *testbed.Redis) {}, 0},
		"full": {
			func(_ *testing.T, r *testbed.Redis) { r.Client.ConfigSet(ctx, "maxmemory", "1") },
			func(_ *testing.T, r *testbed.Redis) { r.Client.ConfigSet(ctx, "maxmemory", "0") }, 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const timeout = 2 * time.Second
			redis := testbed.StartRedis(t)
			pair := startSeveral(t, 2, testbed.AsJSON, "redis "+redis.URL+" { timeout 2s }", "limit requests 4/1m")
			statuses(t, pair[0], echo, []int{200, 200})

			fault.begin(t, redis)
			began := time.Now()
			statuses(t, pair[0], echo, slices.Concat([]int{200, 200}, slices.Repeat([]int{429}, 18)))
			if waited := time.Since(began); waited > 2*timeout {
				t.Errorf("twenty calls waited %v, so more than one of them for Redis", waited)
			}
			fault.end(t, redis)

			shares(t, pair, 5*time.Second)
			statuses(t, pair[0], echo, []int{429})
			logged(t, pair[0], redisGone, fault.outages)
			logged(t, pair[0], redisBack, fault.outages)
		})
	}
}

// A container that has used up its share of CPU is stopped in just this way.
func TestAStalledGatewayDoesNotBlameRedis(t *testing.T) {
	t.Parallel()
	const timeout = time.Second
	redis := testbed.StartRedis(t)
	g, _ := start(t, testbed.AsJSON, "redis "+redis.URL+" { timeout 1s; when_down refuse }")
	served(t, g.Post(t, echo))

	redis.Freeze()
	time.AfterFunc(timeout/4, g.Freeze)
	time.AfterFunc(timeout/2, redis.Thaw)
	time.AfterFunc(timeout*3/2, g.Thaw)
	served(t, g.Post(t, echo))
	logged(t, g, redisGone, 0)
}

func TestStartingWithoutRedis(t *testing.T) {
	t.Parallel()
	redis := testbed.StartRedis(t)
	redis.Freeze()
	local, _ := start(t, testbed.AsJSON, "redis "+redis.URL, "limit requests 1/1m")
	statuses(t, local, echo, []int{200, 429})
	contains(t, admin(t, local, "/metrics"), `caddy_mcp_gateway_redis_up{gateway="test"} 0`)

	strict, _ := start(t, testbed.AsJSON, "redis "+redis.URL+" { when_down refuse }")
	r := strict.Post(t, echo)
	refused(t, r, 503, -31503)
	retryAfter(t, r)
	redis.Thaw()
	testbed.Eventually(t, 5*time.Second, "calls pass again", func() bool { return strict.Post(t, echo).Status == 200 })
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	sentinel := testbed.StartSentinel(t)
	pair := startSeveral(t, 2, testbed.AsJSON, "redis "+sentinel.URL+" { mode sentinel; timeout 1s }", "limit requests 4/1m")
	shares(t, pair, 5*time.Second)
	statuses(t, pair[0], echo, []int{200, 200})
	sentinel.Primary.Kill()
	statuses(t, pair[0], echo, []int{200, 200, 429})
	shares(t, pair, 30*time.Second)
}

func TestAClusterSpreadsCallersAndOutlivesAShard(t *testing.T) {
	t.Parallel()
	cluster := testbed.StartCluster(t)
	pair := startSeveral(t, 2, testbed.AsJSON, "redis "+cluster.URL+" { mode cluster; timeout 1s }", "limit requests 4/1m")
	cluster.Shards[1].Freeze()
	for i := range 30 {
		statuses(t, pair[0], testbed.Batch(echo, echo, echo), []int{200, 429}, from(fmt.Sprint("192.0.2.", i)))
	}
	cluster.Shards[1].Thaw()
	logged(t, pair[0], redisBack, 1)
	shares(t, pair, 5*time.Second)
	for i := range 30 {
		served(t, pair[0].Post(t, echo, from(fmt.Sprint("198.51.100.", i))))
	}
	for i, shard := range cluster.Shards {
		if len(shard.Client.Keys(context.Background(), "*:requests:*").Val()) == 0 {
			t.Errorf("shard %d counts nobody", i)
		}
	}
}

func TestRedisOverTLSAsAnACLUser(t *testing.T) {
	t.Parallel()
	certificate, key := writeCertificate(t)
	port := testbed.Port(testbed.FreeAddress(t))
	testbed.StartRedis(t, "--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no",
		"--requirepass", "another", "--user", "gateway", "on", ">hunter2", "~mcpgate:test:*", "+@all", "-@dangerous")
	up := testbed.StartUpstream(t, testbed.AsJSON)
	site := testbed.Directive(up.Address, "redis {env.REDIS_URL}"+patient, "limit requests 4/1m", "limit slots 9/concurrent")
	with := func(password string) *testbed.Gateway {
		return testbed.StartSite(t, site, "SSL_CERT_FILE="+certificate, "REDIS_URL=rediss://gateway:"+password+"@127.0.0.1:"+port)
	}
	pair := []*testbed.Gateway{with("hunter2"), with("hunter2")}
	shares(t, pair, 5*time.Second)
	wrong := with("hunter2x")
	served(t, wrong.Post(t, echo))
	contains(t, wrong.Log(), "WRONGPASS")
	lacks(t, pair[0].Log()+wrong.Log()+admin(t, wrong, "/config/")+admin(t, wrong, "/mcp/status"), "hunter2")
}

// writeCertificate saves the one that httptest serves 127.0.0.1 with, and its key.
func writeCertificate(t *testing.T) (certificate, key string) {
	server := testbed.NewUpstream(t, testbed.AsJSON)
	server.StartTLS()
	private, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	write := func(kind string, der []byte) string {
		return testbed.WriteFile(t, filepath.Join(t.TempDir(), "pem"), string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	return write("CERTIFICATE", server.Certificate().Raw), write("PRIVATE KEY", private)
}

func TestOnlyADeadInstancesSlotsRunOut(t *testing.T) {
	t.Parallel()
	pair := startSeveral(t, 2, stallSearches, "redis "+testbed.StartRedis(t).URL+patient, "limit slow 1/concurrent")
	living, dying := from("192.0.2.1"), from("192.0.2.2")
	pair[0].Open(t, http.MethodPost, "/mcp", strings.NewReader(search), living)
	pair[1].Open(t, http.MethodPost, "/mcp", strings.NewReader(search), dying)
	pair[1].Kill()
	statuses(t, pair[0], echo, []int{429}, dying)
	testbed.Eventually(t, 30*time.Second, "the slot is given back", func() bool {
		time.Sleep(200 * time.Millisecond)
		return pair[0].Post(t, echo, dying).Status == 200
	})
	pair[1].Restart(t)
	statuses(t, pair[1], echo, []int{429}, living)
}
