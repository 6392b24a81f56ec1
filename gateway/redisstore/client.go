package redisstore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
	"go.uber.org/zap"

	"github.com/mcpgate/mcpgate/config"
)

// connectTimeout bounds a new connection. No call waits that long for one.
const connectTimeout = time.Second

// tuning overrides a URL's own parameters, which is the one way to set an
// option on all three kinds of client.
var tuning = url.Values{
	// A command whose reply was lost may have run.
	"max_retries":             {"-1"},
	"context_timeout_enabled": {"true"},
	"dialer_retries":          {"1"},
	"dial_timeout":            {connectTimeout.String()},
	// One pool, used in turn, keeps the connections that a probe opened ready for all.
	"pool_size":          {"32"},
	"pipeline_pool_size": {"-1"},
	"pool_fifo":          {"true"},
	"disable_identity":   {"true"},
	// RESP3 costs each command a system call that looks for pushes.
	"protocol": {"2"},
}

func newClient(cfg config.Redis) (redis.UniversalClient, error) {
	// The libraries' errors about a URL quote parts of it, which may be of the password.
	wrongURL := fmt.Errorf("that is not a URL for mode %s; check the mode, the database number and the parameters, and percent-encode any of / ? # @ %% in the password", cfg.Mode)
	address, err := url.Parse(cfg.URL)
	if err != nil {
		return nil, wrongURL
	}
	parameters := address.Query()
	maps.Copy(parameters, tuning)
	address.RawQuery = parameters.Encode()

	noMaintenance := &maintnotifications.Config{Mode: maintnotifications.ModeDisabled} // it stretches timeouts
	switch cfg.Mode {
	case config.RedisSentinel:
		o, err := redis.ParseFailoverURL(address.String())
		if err != nil {
			return nil, wrongURL
		}
		if o.MasterName == "" {
			return nil, errors.New("a sentinel's URL names the primary; add ?master_name=<name>")
		}
		o.ReplicaOnly, o.RouteByLatency, o.RouteRandomly = false, false, false
		o.OnConnect = stillWanted
		return redis.NewFailoverClient(o), nil
	case config.RedisCluster:
		o, err := redis.ParseClusterURL(address.String())
		if err != nil {
			return nil, wrongURL
		}
		o.MaintNotificationsConfig, o.OnConnect = noMaintenance, stillWanted
		return redis.NewClusterClient(o), nil
	default:
		o, err := redis.ParseURL(address.String())
		if err != nil {
			return nil, wrongURL
		}
		o.MaintNotificationsConfig, o.OnConnect = noMaintenance, stillWanted
		return redis.NewClient(o), nil
	}
}

// stillWanted keeps a command that was given up during a slow handshake from
// being sent after all. A charge would take a slot that nobody releases.
func stillWanted(ctx context.Context, _ *redis.Conn) error { return ctx.Err() }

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
