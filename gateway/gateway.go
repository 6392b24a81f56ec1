// Package gateway is an http.Handler that stands in front of an MCP server.
// It knows nothing of Caddy. To follow a request, start in request.go.
package gateway

import (
	"cmp"
	"net/http"
	"net/netip"
	"reflect"
	"runtime/debug"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway/auth"
	"github.com/mcpgate/mcpgate/gateway/limit"
	"github.com/mcpgate/mcpgate/gateway/redisstore"
	"github.com/mcpgate/mcpgate/gateway/tools"
	"github.com/mcpgate/mcpgate/gateway/upstream"
)

// Options is what a gateway is made from.
type Options struct {
	// Config is valid, resolved, and has its defaults.
	Config config.Gateway
	// State outlives the gateway, and is shared by all of the same name.
	State *State
	// Redis is set if Config names one.
	Redis *redisstore.Store
	// Nested, if set, stands in for Config.Upstreams.
	Nested upstream.Nested
	// SiteNames are the hosts that the surrounding server answers to.
	SiteNames []string
	// Peer says where a request comes from.
	Peer func(*http.Request) Peer
	// Mount returns the prefix that was stripped from a request's path, if any.
	Mount func(*http.Request) string
	Log   *zap.Logger
}

// Peer is the origin of a request, as the surrounding server judges it.
type Peer struct {
	// Address is the client's. It is the zero Addr on a Unix socket.
	Address netip.Addr
	// Proxied says that a trusted proxy passed the request on.
	Proxied bool
}

// Gateway serves one configuration.
type Gateway struct {
	cfg   config.Gateway
	state *State
	peer  func(*http.Request) Peer
	mount func(*http.Request) string
	log   *zap.Logger

	routes   routes
	hosts    hosts
	origins  origins
	limits   limits
	limiter  limit.Limiter
	redis    *redisstore.Store   // nil without Redis
	auth     *auth.Authenticator // nil without sign-in
	tools    *tools.Policy
	lists    *listCache // nil without cache_lists
	upstream *upstream.Pool
	hints    hints
}

// New reads the files that the configuration names, and contacts nothing but
// Redis. A wrong setting is a [*config.Error].
func New(o Options) (*Gateway, error) {
	g := &Gateway{
		cfg: o.Config, state: o.State, peer: o.Peer, mount: o.Mount, log: o.Log, redis: o.Redis,
		hosts:   newHosts(o.Config.Hosts, o.SiteNames),
		origins: newOrigins(o.Config.Origins),
		limits:  newLimits(&o.Config, o.State.counts),
		limiter: limit.Limiter{Memory: o.State.counts},
		lists:   newListCache(o.Config.CacheLists),
	}
	if o.Redis != nil {
		g.limiter.Shared, g.limiter.RequireShared = o.Redis, g.cfg.Redis.WhenDown == config.WhenDownRefuse
	}

	var err error
	if g.routes, err = newRoutes(&g.cfg); err != nil {
		return nil, err
	}
	if g.upstream, err = upstream.NewPool(&g.cfg, o.Nested); err != nil {
		return nil, err
	}
	if g.tools, err = tools.New(g.cfg.Tools, g.upstream, g.lists.drop, g.log); err != nil {
		return nil, err
	}
	if g.auth, err = g.newAuthenticator(); err != nil {
		g.tools.Close()
		return nil, err
	}
	g.state.join(g)
	return g, nil
}

// newAuthenticator returns nil without sign-in.
func (g *Gateway) newAuthenticator() (*auth.Authenticator, error) {
	keys, running := g.cfg.Keys, g.state.Current()
	switch {
	case !g.cfg.SignsIn():
		return nil, nil
	case keys != nil && keys.Source == config.KeysRedis:
		return auth.New(&g.cfg, g.redis.Keys(), g.log)
	case keys != nil && keys.Source == config.KeysService && running != nil &&
		reflect.DeepEqual(running.cfg.Keys, keys) && reflect.DeepEqual(running.cfg.OAuth, g.cfg.OAuth):
		return running.auth, nil // or a reload would make a stranger of every key
	}
	return auth.New(&g.cfg, nil, g.log)
}

// Close ends the gateway's background work. Requests under way carry on.
func (g *Gateway) Close() {
	g.state.leave(g)
	successor := g.state.Current()
	if g.auth != nil && (successor == nil || successor.auth != g.auth) {
		g.auth.Close()
	}
	finish := func() {
		g.tools.Close()
		g.upstream.Close()
	}
	if successor == nil {
		finish()
	} else {
		time.AfterFunc(catalogueWait, finish)
	}
}

// catalogueWait outlasts a call's wait for the tool catalogue, which a reload must not cut short.
const catalogueWait = tools.Patience + time.Second

// Name is the configuration's.
func (g *Gateway) Name() string { return g.cfg.Name }

// Keys returns the handler that manages API keys, or nil without sign-in.
func (g *Gateway) Keys() http.Handler {
	if g.auth == nil {
		return nil
	}
	return g.auth.Admin()
}

// version is set by the release build.
var version string

// Version is mcpgate's own.
func Version() string {
	const module = "github.com/mcpgate/mcpgate"
	built := version
	if info, ok := debug.ReadBuildInfo(); ok && built == "" {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Replace == nil && strings.HasPrefix(m.Version, "v") {
				built = m.Version
			}
		}
	}
	return cmp.Or(built, "dev")
}
