package testbed

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const redisPatience = 30 * time.Second

// Redis is one redis-server process that keeps nothing on disk.
type Redis struct {
	*Process
	Address string
	URL     string
	// Client is for looking behind the gateway's back.
	Client *redis.Client
	args   []string
}

// StartRedis starts redis-server, with further command-line settings.
func StartRedis(t T, settings ...string) *Redis {
	t.Helper()
	return startRedis(t, nil, settings...)
}

func startRedis(t T, first []string, settings ...string) *Redis {
	t.Helper()
	address := FreeAddress(t)
	r := &Redis{Address: address, URL: "redis://" + address, Client: redis.NewClient(&redis.Options{Addr: address})}
	r.args = slices.Concat(first, []string{"--bind", "127.0.0.1", "--port", Port(address), "--dir", t.TempDir()})
	if first == nil {
		r.args = append(r.args, "--save", "", "--repl-diskless-sync-delay", "0")
	}
	r.args = append(r.args, settings...)
	t.Cleanup(func() { _ = r.Client.Close() })
	r.Restart(t)
	return r
}

// Restart kills the server if it runs, and starts it empty at the same address.
func (r *Redis) Restart(t T) {
	t.Helper()
	if r.Process != nil {
		r.Kill()
	}
	r.Process = Start(t, exec.Command(Program(t, "redis-server", "the package redis-server"), r.args...), r.Address)
}

// Sentinel is a primary and its replica, watched by one sentinel.
type Sentinel struct {
	URL              string
	Primary, Replica *Redis
}

// StartSentinel returns once the sentinel could fail over.
func StartSentinel(t T) *Sentinel {
	t.Helper()
	primary := StartRedis(t)
	replica := StartRedis(t, "--replicaof", "127.0.0.1", Port(primary.Address))
	Eventually(t, redisPatience, "the replica is in step", func() bool {
		return strings.Contains(replica.Client.Info(context.Background(), "replication").Val(), "master_link_status:up")
	})
	conf := WriteFile(t, filepath.Join(t.TempDir(), "sentinel.conf"), fmt.Sprintf(
		"sentinel monitor main 127.0.0.1 %s 1\nsentinel down-after-milliseconds main 1000\nsentinel failover-timeout main 2000\n",
		Port(primary.Address)))
	watcher := startRedis(t, []string{conf, "--sentinel"})
	Eventually(t, redisPatience, "the sentinel knows the replica", func() bool {
		replicas, _ := watcher.Client.Do(context.Background(), "sentinel", "replicas", "main").Result()
		return strings.Contains(fmt.Sprint(replicas), "master-link-status:ok")
	})
	return &Sentinel{URL: watcher.URL + "?master_name=main", Primary: primary, Replica: replica}
}

// Cluster is a Redis Cluster of three shards without replicas.
type Cluster struct {
	URL    string
	Shards []*Redis
}

// StartCluster returns once every shard serves its slots.
func StartCluster(t T) *Cluster {
	t.Helper()
	const shards, slots = 3, 16384
	ctx := context.Background()
	c := &Cluster{}
	var firstBus string
	for i := range shards {
		bus := Port(FreeAddress(t))
		shard := StartRedis(t, "--cluster-enabled", "yes", "--cluster-port", bus)
		c.Shards = append(c.Shards, shard)
		err := shard.Client.ClusterAddSlotsRange(ctx, i*slots/shards, (i+1)*slots/shards-1).Err()
		if i == 0 {
			c.URL, firstBus = shard.URL, bus
		} else if err == nil {
			err = shard.Client.Do(ctx, "cluster", "meet", "127.0.0.1", Port(c.Shards[0].Address), firstBus).Err()
		}
		if err != nil {
			t.Fatalf("forming the cluster: %v", err)
		}
	}
	for _, shard := range c.Shards {
		Eventually(t, redisPatience, "the cluster is up", func() bool {
			return strings.Contains(shard.Client.ClusterInfo(ctx).Val(), "cluster_state:ok")
		})
	}
	return c
}

// Calls is how often a command has run, from scripts too. With "" it counts all.
func (r *Redis) Calls(command string) (total int) {
	for line := range strings.Lines(r.Client.Info(context.Background(), "commandstats").Val()) {
		name, rest, _ := strings.Cut(strings.TrimPrefix(line, "cmdstat_"), ":")
		var calls int
		if _, err := fmt.Sscanf(rest, "calls=%d", &calls); err == nil && (command == "" || name == command) {
			total += calls
		}
	}
	return total
}
