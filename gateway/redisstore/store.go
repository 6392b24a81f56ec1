// Package redisstore is everything that speaks to Redis: counters, the kill
// switch and API keys, each under the prefix "mcpgate:<name>:".
package redisstore

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/mcpgate/mcpgate/config"
)

// ErrDown is the answer to everything while Redis is thought to be away.
var ErrDown = errors.New("no answer from Redis")

// probeInterval is how often an absent Redis is tried, and leases are tended.
const probeInterval = 500 * time.Millisecond

// Store is one gateway's connection to Redis. After one failure it stops
// making calls wait, until a probe of its own succeeds.
type Store struct {
	client  redis.UniversalClient
	prefix  string
	timeout time.Duration
	sharded bool
	script  *script

	batches batcher
	leases  leases

	log    atomic.Pointer[zap.Logger]
	down   atomic.Bool
	failed chan struct{}
	stop   context.CancelFunc
}

// Open connects if it can within about a second, and otherwise keeps trying.
// It fails only for a wrong setting.
func Open(name string, cfg config.Redis, log *zap.Logger) (*Store, error) {
	return open(name, cfg, log, newScript(chargeSource))
}

func open(name string, cfg config.Redis, log *zap.Logger, charge *script) (*Store, error) {
	client, err := newClient(cfg)
	if err != nil {
		return nil, config.Wrap("redis", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Store{
		client: client, prefix: "mcpgate:" + name + ":", timeout: time.Duration(cfg.Timeout),
		sharded: cfg.Mode == config.RedisCluster, script: charge,
		failed: make(chan struct{}, 1), stop: stop,
	}
	s.log.Store(log)
	s.startSenders(ctx)
	if err := s.connect(ctx); err != nil {
		s.fail(err)
	}
	go s.watch(ctx)
	return s, nil
}

// LogTo changes the log, since a store outlives the configuration that opened it.
func (s *Store) LogTo(log *zap.Logger) { s.log.Store(log) }

// Keys returns the API keys that are kept in this Redis.
func (s *Store) Keys() *Keys { return NewKeys(s.client, s.prefix, s.timeout) }

// Up reports whether Redis answered the last time that it was asked.
func (s *Store) Up() bool { return !s.down.Load() }

// Close ends the connection, once the requests that hold slots have given them back.
func (s *Store) Close() { s.stop() }

func (s *Store) fail(err error) {
	if s.down.CompareAndSwap(false, true) {
		s.log.Load().Warn("Redis is unavailable; limits are not shared until it returns", zap.Error(err))
		select {
		case s.failed <- struct{}{}:
		default:
		}
	}
}

func (s *Store) watch(ctx context.Context) {
	tick := time.NewTicker(probeInterval)
	defer tick.Stop()
	closing := false
	for !closing || s.leases.any() {
		// Requests outlive a reload, so stay one more round for charges under way.
		closing = ctx.Err() != nil
		select {
		case <-tick.C:
		case <-s.failed: // a moment's stall should not cost half a second of sharing
		}
		if !s.Up() && s.recovered(context.WithoutCancel(ctx)) {
			s.down.Store(false)
			s.log.Load().Info("Redis is back; limits are shared again")
		}
		s.tendLeases(time.Now())
	}
	s.down.Store(true)
	_ = s.client.Close()
}

// recovered is patient with connecting, but not with the charge that follows:
// a Redis that is always too slow would otherwise come and go for ever.
func (s *Store) recovered(ctx context.Context) bool {
	if cluster, ok := s.client.(*redis.ClusterClient); ok {
		cluster.ReloadState(ctx)
	}
	return s.connect(ctx) == nil && s.probe(ctx, s.timeout) == nil
}

// connect opens as many connections as may be in use at once. A new one takes
// several round trips, which to a distant Redis is more than a call can wait.
func (s *Store) connect(ctx context.Context) error {
	patience := max(4*s.timeout, connectTimeout)
	began := time.Now()
	if err := s.probe(ctx, patience); err != nil {
		return err
	}
	const others = 3 // the switch, keys and leases
	batches := min(int(time.Since(began)/(s.timeout/overlap+1)), overlap) + 1
	var probes errgroup.Group
	for range batches + others {
		probes.Go(func() error { return s.probe(ctx, patience) })
	}
	return probes.Wait()
}

// probe writes through the script on every shard, as charges do. A replica or
// a full Redis would answer a PING.
func (s *Store) probe(ctx context.Context, patience time.Duration) error {
	calls := make([]*call, s.tagCount())
	for tag := range calls {
		calls[tag] = &call{}
		calls[tag].begin(verbCharge, 1, "")
		calls[tag].add(string(s.appendTagPrefix(nil, tag))+"probe", entry{count: config.MaxCount, cost: 1, window: time.Second})
	}
	_, err := within(ctx, patience, func(ctx context.Context) (struct{}, error) { return struct{}{}, s.script.run(ctx, s.client, calls) })
	return err
}
