package redisstore

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
	"go.uber.org/zap"

	"github.com/mcpgate/mcpgate/config"
)

// connectTimeout bounds a new connection. No call waits that long for one.
const connectTimeout = time.Second

// newClient returns a client that never retries, since a command whose reply
// was lost may have run, and that obeys its context's deadline.
func newClient(cfg config.Redis) (redis.UniversalClient, error) {
	// The library's errors about a URL's form quote it, password and all.
	if _, err := url.Parse(cfg.URL); err != nil {
		return nil, errors.New("that is not a URL")
	}
	noMaintenance := &maintnotifications.Config{Mode: maintnotifications.ModeDisabled} // it stretches timeouts
	switch cfg.Mode {
	case config.RedisSentinel:
		o, err := redis.ParseFailoverURL(cfg.URL)
		if err != nil {
			return nil, err
		}
		if o.MasterName == "" {
			return nil, errors.New("a sentinel's URL names the primary; add ?master_name=<name>")
		}
		o.MaxRetries, o.DialerRetries, o.DialTimeout = -1, 1, connectTimeout
		o.ContextTimeoutEnabled, o.DisableIdentity = true, true
		o.ReplicaOnly, o.RouteByLatency, o.RouteRandomly = false, false, false
		return redis.NewFailoverClient(o), nil
	case config.RedisCluster:
		o, err := redis.ParseClusterURL(cfg.URL)
		if err != nil {
			return nil, err
		}
		o.MaxRetries, o.DialerRetries, o.DialTimeout = -1, 1, connectTimeout
		o.ContextTimeoutEnabled, o.DisableIdentity, o.MaintNotificationsConfig = true, true, noMaintenance
		return redis.NewClusterClient(o), nil
	default:
		o, err := redis.ParseURL(cfg.URL)
		if err != nil {
			return nil, fmt.Errorf("%w; for a sentinel or a cluster, set mode", err)
		}
		o.MaxRetries, o.DialerRetries, o.DialTimeout = -1, 1, connectTimeout
		o.ContextTimeoutEnabled, o.DisableIdentity, o.MaintNotificationsConfig = true, true, noMaintenance
		return redis.NewClient(o), nil
	}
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
