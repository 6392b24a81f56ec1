package caddymodule

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"sync"

	"github.com/caddyserver/caddy/v2"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/gateway/redisstore"
)

func init() {
	redisstore.LogLibraryTo(func() *zap.Logger { return caddy.Log().Named("redis") })
}

// A new configuration is provisioned before the old is cleaned up, so what
// both hold in these pools outlives the reload.
var (
	states = caddy.NewUsagePool() // by name
	stores = caddy.NewUsagePool() // by storeKey
)

type storeKey struct {
	name  string
	redis config.Redis
}

type pooledState struct{ *gateway.State }

func (p pooledState) Destruct() error {
	p.Close()
	return nil
}

type pooledStore struct{ *redisstore.Store }

func (p pooledStore) Destruct() error {
	p.Close()
	return nil
}

// lease is what one handler holds in the pools. It lists only what was
// acquired, since giving back more would close what the live handler uses.
type lease struct {
	name  string
	store *storeKey
}

func (l *lease) acquire(ctx caddy.Context, h *Handler, o *gateway.Options) error {
	name := o.Config.Name
	if err := claims.add(h, claim{load: ctx.GetMetricsRegistry(), name: name, settings: h.settings(&o.Config)}); err != nil {
		return err
	}
	state, _, err := states.LoadOrNew(name, func() (caddy.Destructor, error) {
		s, err := gateway.NewState(filepath.Join(caddy.AppDataDir(), "mcpgate", name, "switch.json"), isServing)
		return pooledState{s}, err
	})
	if err != nil {
		return err
	}
	l.name, o.State = name, state.(pooledState).State
	if o.Config.Redis == nil {
		return nil
	}

	key := storeKey{name: name, redis: *o.Config.Redis}
	key.redis.WhenDown = "" // no matter to the connection
	store, _, err := stores.LoadOrNew(key, func() (caddy.Destructor, error) {
		s, err := redisstore.Open(name, key.redis, o.Log)
		return pooledStore{s}, err
	})
	if err != nil {
		return err
	}
	l.store, o.Redis = &key, store.(pooledStore).Store
	return nil
}

// isServing is false in a process that only validates a configuration.
func isServing() bool { return caddy.ActiveContext().Context != nil }

func (l *lease) release(h *Handler) error {
	claims.remove(h)
	var stateErr, storeErr error
	if l.name != "" {
		_, stateErr = states.Delete(l.name)
	}
	if l.store != nil {
		_, storeErr = stores.Delete(*l.store)
	}
	*l = lease{}
	return errors.Join(stateErr, storeErr)
}

// runningGateways returns the gateway in force for each name, in order.
func runningGateways() (all []*gateway.Gateway) {
	states.Range(func(_, value any) bool {
		if state, ok := value.(pooledState); ok && state.State != nil {
			if g := state.Current(); g != nil {
				all = append(all, g)
			}
		}
		return true
	})
	slices.SortFunc(all, func(a, b *gateway.Gateway) int { return cmp.Compare(a.Name(), b.Name()) })
	return all
}

// claim is a handler's use of a name.
type claim struct {
	// load tells configurations apart: Caddy gives each a registry of its own.
	load     *prometheus.Registry
	name     string
	settings []byte
}

type claimList struct {
	mu     sync.Mutex
	claims map[*Handler]claim
}

var claims = claimList{claims: map[*Handler]claim{}}

func (l *claimList) add(h *Handler, c claim) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for other, o := range l.claims {
		if o.load == c.load && o.name == c.name && !bytes.Equal(o.settings, c.settings) {
			return config.Errorf("name", "another mcp_gateway (%s) is named %q and has other settings, but a name shares counters, keys and the switch; give each a name of its own",
				cmp.Or(other.WrittenAt[settingPath()], "in this configuration"), c.name)
		}
	}
	l.claims[h] = c
	return nil
}

func (l *claimList) remove(h *Handler) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.claims, h)
}

// settings is all that two handlers of one name must agree on.
func (h *Handler) settings(resolved *config.Gateway) []byte {
	settings, _ := json.Marshal(Handler{Gateway: *resolved, ReverseProxy: h.ReverseProxy}) // it came from JSON
	return settings
}
