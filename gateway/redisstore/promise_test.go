package redisstore

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"pgregory.net/rapid"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway/limit"
	"github.com/mcpgate/mcpgate/integration/testbed"
)

// subject is one way of running limits, with a clock that the test sets.
type subject struct {
	name    string
	shared  limit.Shared
	setTime func(time.Time)
	// instances is how many gateways take turns; zero is a new one for each
	// request, so that only the shared store remembers anything.
	instances int
}

func subjects(t *testing.T) []subject {
	single, cluster := testbed.StartRedis(t), testbed.StartCluster(t)
	onSingle := openWithClock(t, single.URL, config.RedisStandalone)
	onCluster := openWithClock(t, cluster.URL, config.RedisCluster)
	return []subject{
		{"memory", nil, func(time.Time) {}, 1},
		{"Redis alone", onSingle, clockOf(t, single), 0},
		{"three instances", onSingle, clockOf(t, single), 3},
		{"three instances on a cluster", onCluster, clockOf(t, cluster.Shards...), 3},
	}
}

// openWithClock runs the real script, but for the line that reads the time. It
// reads a server setting instead, which is the one thing that all of a
// cluster's slots can see.
func openWithClock(t *testing.T, url string, mode config.RedisMode) *Store {
	const line = "call('TIME')"
	if !strings.Contains(chargeSource, line) {
		t.Fatal("the script no longer reads the time as this test expects")
	}
	source := strings.Replace(chargeSource, line, `{0, string.match(call('INFO', 'memory'), 'maxmemory:(%d+)')}`, 1)
	s, err := open("test", config.Redis{URL: url, Mode: mode, Timeout: config.Duration(10 * time.Second)}, zap.NewNop(), newScript(source))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func clockOf(t *testing.T, servers ...*testbed.Redis) func(time.Time) {
	return func(now time.Time) {
		for _, server := range servers {
			if err := server.Client.ConfigSet(context.Background(), "maxmemory", fmt.Sprint(now.UnixMicro())).Err(); err != nil {
				t.Fatal(err)
			}
		}
	}
}

// exactLog keeps the time of every admitted message.
type exactLog []time.Time

// wait is how long until cost more would fit within count, if each message stayed for span.
func (log exactLog) wait(now time.Time, span time.Duration, count, cost int) time.Duration {
	if mustGo := len(log) + cost - count; mustGo > 0 {
		return max(log[mustGo-1].Add(span).Sub(now), 0)
	}
	return 0
}

type logKey struct {
	rule    string
	subject limit.Subject
}

func TestBothStoresKeepThePromise(t *testing.T) {
	for _, s := range subjects(t) {
		t.Run(s.name, func(t *testing.T) { rapid.Check(t, s.check) })
	}
}

func (s subject) check(t *rapid.T) {
	limits := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) config.Limit {
		return config.Limit{
			Name: rand.Text(),
			Rate: config.Rate{
				Count:  config.Count(rapid.IntRange(3, 12).Draw(t, "count")),
				Window: rapid.SampledFrom([]time.Duration{time.Minute, 61 * time.Second, time.Hour, config.MaxWindow}).Draw(t, "window"),
			},
			Per:  rapid.SampledFrom([]config.Per{config.PerCaller, config.PerAll}).Draw(t, "per"),
			Over: rapid.SampledFrom([]config.Over{config.OverRefuse, config.OverRefuse, config.OverLog}).Draw(t, "over"),
		}
	}), 1, 3).Draw(t, "limits")

	now := time.UnixMicro(1_800_000_000_000_000)
	memories := make([]*limit.Memory, s.instances)
	for i := range memories {
		memories[i] = limit.NewMemory(limit.DefaultCapacity)
	}
	logs := map[logKey]exactLog{}

	charge := func(who *limit.Caller, cost int) (refusal *limit.Draw) {
		memory := limit.NewMemory(0)
		if s.instances > 0 {
			memory = rapid.SampledFrom(memories).Draw(t, "instance")
		}
		var draws []limit.Draw
		for _, l := range limits {
			draws = limit.NewRule(l, memory).AppendDraw(draws, who, cost)
		}
		s.setTime(now)
		limiter := limit.Limiter{Memory: memory, Shared: s.shared, RequireShared: true}
		if _, err := limiter.Charge(func() time.Time { return now }, draws); err != nil {
			t.Fatal(err)
		}
		refusal = limit.Refused(draws)
		for _, d := range draws {
			key, span := logKey{d.Rule.Name, d.Subject}, d.Counter.Window
			if patient := logs[key].wait(now, span+span/limit.Slots, d.Count, cost); d.Over && (patient == 0 || d.Wait > min(patient, span)) {
				t.Fatalf("%v must wait %v, where the promise allows %v", d.Rule.Rate, d.Wait, patient)
			}
			if refusal == nil && !d.Over {
				if exact := logs[key].wait(now, span, d.Count, cost); exact > 0 {
					t.Fatalf("%v admitted %d, %v too early", d.Rule.Rate, cost, exact)
				}
				for range cost {
					logs[key] = append(logs[key], now)
				}
			}
		}
		return refusal
	}

	for range rapid.IntRange(5, 40).Draw(t, "requests") {
		span := rapid.SampledFrom(limits).Draw(t, "pace").Rate.Window
		step := rapid.SampledFrom([]time.Duration{0, span / 200, span / 50, span / 3, span}).Draw(t, "step")
		now = now.Add(time.Duration(rapid.Int64Range(0, step.Microseconds()).Draw(t, "pause")) * time.Microsecond)
		id := limit.Subject{rapid.ByteRange(1, 2).Draw(t, "caller")}
		who, cost := &limit.Caller{Self: id}, rapid.IntRange(1, 3).Draw(t, "cost")

		// One instance's memory of a refusal may predate what others admitted
		// since, and then "others took the room".
		if refusal := charge(who, cost); refusal != nil && s.instances <= 1 && rapid.Bool().Draw(t, "retries") {
			if now = now.Add(refusal.Wait); charge(who, cost) != nil {
				t.Fatalf("a retry after %v was refused", refusal.Wait)
			}
		}
	}
}

func TestBothStoresCountSlots(t *testing.T) {
	for _, s := range subjects(t) {
		s.setTime(time.Now())
		slots := config.Limit{Name: rand.Text(), Rate: config.Rate{Count: 3}, Over: config.OverRefuse}
		everyone := config.Limit{Name: rand.Text(), Rate: config.Rate{Count: 6, Window: time.Hour}, Per: config.PerAll, Over: config.OverRefuse}
		memory := limit.NewMemory(0)
		take := func(cost int) (release func()) {
			if s.shared != nil {
				memory = limit.NewMemory(0)
			}
			who, limiter := &limit.Caller{Self: limit.Subject{1}}, limit.Limiter{Memory: memory, Shared: s.shared}
			draws := limit.NewRule(everyone, memory).AppendDraw(limit.NewRule(slots, memory).AppendDraw(nil, who, cost), who, cost)
			receipt, _ := limiter.Charge(time.Now, draws)
			if limit.Refused(draws) != nil {
				return nil
			}
			return func() { limiter.Release(draws, receipt) }
		}

		first := take(2)
		if first == nil || take(2) != nil {
			t.Fatalf("%s: three slots must hold one batch of two", s.name)
		}
		first()
		second := take(3) // five of six, if the refusal cost nothing
		if second == nil {
			t.Fatalf("%s: slots were not given back", s.name)
		}
		second()
		if take(3) != nil || take(1) == nil {
			t.Fatalf("%s: a request that the window refused must hold no slots", s.name)
		}
	}
}
