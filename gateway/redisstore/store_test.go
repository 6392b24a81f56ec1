package redisstore

import (
	"context"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway/limit"
	"github.com/mcpgate/mcpgate/integration/testbed"
)

func openStore(t *testing.T, url string, mode config.RedisMode) *Store {
	s, err := Open("test", config.Redis{URL: url, Mode: mode, Timeout: config.Duration(2 * time.Second)}, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	testbed.Eventually(t, 10*time.Second, "Redis is up", s.Up)
	return s
}

func drawsOf(count config.Count, window time.Duration, who byte, cost int) []limit.Draw {
	rule := limit.NewRule(config.Limit{Name: "r", Rate: config.Rate{Count: count, Window: window}, Over: config.OverRefuse}, limit.NewMemory(0))
	return rule.AppendDraw(nil, &limit.Caller{Self: limit.Subject{who}}, cost)
}

func TestChargesThatComeTogetherGoTogetherAndStayExact(t *testing.T) {
	server := testbed.StartRedis(t)
	s := openStore(t, server.URL, config.RedisStandalone)
	server.Client.ConfigResetStat(context.Background())
	var admitted atomic.Int64
	var all sync.WaitGroup
	for i := range 2000 {
		all.Go(func() {
			draws := drawsOf(300, time.Minute, byte(i%3), 1)
			if _, err := s.Charge(draws); err == nil && limit.Refused(draws) == nil {
				admitted.Add(1)
			}
		})
	}
	all.Wait()
	if runs := server.Calls("evalsha"); admitted.Load() != 900 || runs > 1000 {
		t.Errorf("admitted %d in %d runs of the script", admitted.Load(), runs)
	}
}

func TestEveryCounterExpires(t *testing.T) {
	server, ctx := testbed.StartRedis(t), context.Background()
	s := openStore(t, server.URL, config.RedisStandalone)
	for _, window := range []time.Duration{0, time.Minute} {
		if _, err := s.Charge(drawsOf(5, window, 1, 1)); err != nil {
			t.Fatal(err)
		}
	}
	keys := server.Client.Keys(ctx, "*:r:*").Val()
	for _, key := range keys {
		if life := server.Client.PTTL(ctx, key).Val(); life <= 0 || life > 61*time.Second || !strings.HasPrefix(key, "mcpgate:test:") {
			t.Errorf("%s lives for %v", key, life)
		}
	}
	if len(keys) != 2 {
		t.Errorf("the keys are %q", keys)
	}
}

// startRelay passes everything to a server. It calls pass before each reply,
// and hangs up instead if that is false.
func startRelay(t *testing.T, address, to string, pass func() bool) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", to)
		if err != nil {
			return
		}
		defer server.Close()
		go func() { _, _ = io.Copy(server, client) }()
		for buffer := make([]byte, 1<<16); ; {
			n, err := server.Read(buffer)
			if err != nil || !pass() {
				return
			}
			_, _ = client.Write(buffer[:n])
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
}

func TestAChargeWhoseReplyIsLostIsNotSentAgain(t *testing.T) {
	for _, mode := range []config.RedisMode{config.RedisStandalone, config.RedisCluster} {
		t.Run(string(mode), func(t *testing.T) {
			address, ctx := testbed.FreeAddress(t), context.Background()
			var server *testbed.Redis
			if mode == config.RedisCluster {
				server = testbed.StartRedis(t, "--cluster-enabled", "yes", "--cluster-port", testbed.Port(testbed.FreeAddress(t)),
					"--cluster-announce-ip", "127.0.0.1", "--cluster-announce-port", testbed.Port(address))
				server.Client.ClusterAddSlotsRange(ctx, 0, 16383)
			} else {
				server = testbed.StartRedis(t)
			}
			var lose atomic.Bool
			startRelay(t, address, server.Address, func() bool { return !lose.CompareAndSwap(true, false) })
			s := openStore(t, "redis://"+address, mode)
			if _, err := s.Charge(drawsOf(10, time.Minute, 1, 1)); err != nil {
				t.Fatal(err)
			}
			time.Sleep(200 * time.Millisecond) // for the client to finish learning the cluster

			lose.Store(true)
			if _, err := s.Charge(drawsOf(10, time.Minute, 1, 1)); err == nil {
				t.Fatal("the charge succeeded without a reply")
			}
			testbed.Eventually(t, 5*time.Second, "Redis is back", s.Up)
			look := drawsOf(10, time.Minute, 1, 0)
			if _, err := s.Charge(look); err != nil || look[0].Used != 2 {
				t.Errorf("two charges count as %d, %v", look[0].Used, err)
			}
		})
	}
}

func TestAChargeThatIsGivenUpIsNotSentLater(t *testing.T) {
	const timeout = 200 * time.Millisecond
	server, address, ctx := testbed.StartRedis(t), testbed.FreeAddress(t), context.Background()
	var slow atomic.Bool
	startRelay(t, address, server.Address, func() bool {
		if slow.Load() {
			time.Sleep(2 * timeout)
		}
		return true
	})
	s, err := Open("test", config.Redis{URL: "redis://" + address, Timeout: config.Duration(timeout)}, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	testbed.Eventually(t, 5*time.Second, "Redis is up", s.Up)
	server.Client.ClientKillByFilter(ctx, "TYPE", "normal")
	time.Sleep(timeout) // for the relay to hang up too

	slow.Store(true)
	if _, err := s.Charge(drawsOf(10, time.Minute, 1, 1)); err == nil {
		t.Fatal("the charge succeeded without a connection")
	}
	slow.Store(false)
	time.Sleep(3 * timeout)
	if keys := server.Client.Keys(ctx, "*:r:*").Val(); len(keys) > 0 {
		t.Errorf("Redis has %q", keys)
	}
}

func TestLeasesAreRenewedAndRestored(t *testing.T) {
	server := testbed.StartRedis(t)
	s := openStore(t, server.URL, config.RedisStandalone)
	receipt, err := s.Charge(drawsOf(1, 0, 1, 1))
	if err != nil {
		t.Fatal(err)
	}
	taken := func() bool {
		look := drawsOf(1, 0, 1, 0)
		_, err := s.Charge(look)
		return err != nil || look[0].Used == 1
	}
	server.Client.FlushAll(context.Background())
	if s.tendLeases(time.Now().Add(2 * renewAfter)); !taken() {
		t.Error("a renewal did not restore the slot")
	}

	server.Freeze()
	s.fail(io.EOF)
	receipt.Release()
	server.Thaw()
	testbed.Eventually(t, 5*time.Second, "a slot released in an outage is free", func() bool { return !taken() })
}

func TestAWrongURLIsNotQuoted(t *testing.T) {
	for _, mode := range []config.RedisMode{config.RedisStandalone, config.RedisSentinel, config.RedisCluster} {
		for _, url := range []string{"redis://:hunter2%zz@127.0.0.1", "redis://:1?hunter2@127.0.0.1"} {
			if _, err := newClient(config.Redis{URL: url, Mode: mode}); err == nil || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s, %s: %v", mode, url, err)
			}
		}
	}
}

func TestADistantRedisIsNotTakenForDown(t *testing.T) {
	const timeout = time.Second // of which a round trip takes over half, so that a handshake would not fit
	address := testbed.FreeAddress(t)
	startRelay(t, address, testbed.StartRedis(t).Address, func() bool {
		time.Sleep(timeout * 55 / 100)
		return true
	})
	s, err := Open("test", config.Redis{URL: "redis://" + address, Timeout: config.Duration(timeout)}, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	var all sync.WaitGroup
	for range 30 {
		all.Go(func() {
			if _, err := s.Charge(drawsOf(100, time.Minute, 1, 1)); err != nil {
				t.Error(err)
			}
		})
		time.Sleep(timeout / 25)
	}
	all.Wait()
}

func TestInstancesWhoseClocksDifferShareOneWindow(t *testing.T) {
	s := openStore(t, testbed.StartRedis(t).URL, config.RedisStandalone)
	pair := [2]limit.Limiter{{Memory: limit.NewMemory(0), Shared: s}, {Memory: limit.NewMemory(0), Shared: s}}
	admitted := 0
	for i := range 40 {
		draws := drawsOf(10, time.Minute, 1, 1)
		now := func() time.Time { return time.Now().Add(time.Duration(i%2) * time.Hour) }
		if _, err := pair[i%2].Charge(now, draws); err == nil && limit.Refused(draws) == nil {
			admitted++
		}
	}
	if admitted != 10 {
		t.Errorf("admitted %d", admitted)
	}
}
