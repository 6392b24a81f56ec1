package redisstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
	"go.uber.org/zap"

	"github.com/mcpgate/mcpgate/config"
)

const (
	// connectTimeout bounds a new connection. No call waits that long for one.
	connectTimeout = time.Second
	poolSize       = 32
	// resp2 spares each command the system call that looks for RESP3's pushes.
	resp2 = 2
)

// newClient returns a client that never retries, since a command whose reply
// was lost may have run, and that obeys its context's deadline. It has one
// pool and uses its connections in turn, so that the ones that a probe has
// opened stay ready for all.
func newClient(cfg config.Redis) (redis.UniversalClient, error) {
	// The library's errors about a URL quote parts of it, which may be of the password.
	wrongURL := fmt.Errorf("that is not a URL for mode %s; check the mode, the database number and the parameters, and percent-encode any of / ? # @ %% in the password", cfg.Mode)
	noMaintenance := &maintnotifications.Config{Mode: maintnotifications.ModeDisabled} // it stretches timeouts
	switch cfg.Mode {
	case config.RedisSentinel:
		o, err := redis.ParseFailoverURL(cfg.URL)
		if err != nil {
			return nil, wrongURL
		}
		if o.MasterName == "" {
			return nil, errors.New("a sentinel's URL names the primary; add ?master_name=<name>")
		}
		o.ReplicaOnly, o.RouteByLatency, o.RouteRandomly = false, false, false
		tune(&o.MaxRetries, &o.DialerRetries, &o.Protocol, &o.PoolSize, &o.PipelinePoolSize, &o.DialTimeout, &o.ContextTimeoutEnabled, &o.DisableIdentity, &o.PoolFIFO)
		return redis.NewFailoverClient(o), nil
	case config.RedisCluster:
		o, err := redis.ParseClusterURL(cfg.URL)
		if err != nil {
			return nil, wrongURL
		}
		o.MaintNotificationsConfig = noMaintenance
		tune(&o.MaxRetries, &o.DialerRetries, &o.Protocol, &o.PoolSize, &o.PipelinePoolSize, &o.DialTimeout, &o.ContextTimeoutEnabled, &o.DisableIdentity, &o.PoolFIFO)
		return redis.NewClusterClient(o), nil
	default:
		o, err := redis.ParseURL(cfg.URL)
		if err != nil {
			return nil, wrongURL
		}
		o.MaintNotificationsConfig = noMaintenance
		tune(&o.MaxRetries, &o.DialerRetries, &o.Protocol, &o.PoolSize, &o.PipelinePoolSize, &o.DialTimeout, &o.ContextTimeoutEnabled, &o.DisableIdentity, &o.PoolFIFO)
		return redis.NewClient(o), nil
	}
}

// tune sets the options that the three kinds of client have in common, though in no common type.
func tune(retries, dials, protocol, pool, pipelinePool *int, dialTimeout *time.Duration, obeyContext, anonymous, inTurn *bool) {
	*retries, *dials, *protocol, *pool, *pipelinePool = -1, 1, resp2, poolSize, -1
	*dialTimeout, *obeyContext, *anonymous, *inTurn = connectTimeout, true, true, true
}

// LogLibraryTo sends what go-redis would print, such as each failed dial, to
// a log's debug level. It holds for the whole process.
func LogLibraryTo(log func() *zap.Logger) { redis.SetLogger(libraryLog(log)) }

type libraryLog func() *zap.Logger

func (l libraryLog) Printf(_ context.Context, format string, args ...any) {
	l().Sugar().Debugf(format, args...)
}

// once is a command that even a cluster's client, which retries whatever
// MaxRetries says, sends again only when it is redirected.
type once struct{ *redis.Cmd }

func (once) NoRetry() bool { return true }
