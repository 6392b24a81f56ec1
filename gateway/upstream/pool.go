package upstream

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mcpgate/mcpgate/config"
)

var errNoReplica = errors.New("no upstream has that tag")

// errNotSent marks a failure that came before any of the request left.
var errNotSent = errors.New("the request was not sent")

const (
	// restAfterFailure is how long a replica that failed is passed over.
	restAfterFailure = 2 * time.Second
	// frozenAfter is how many timeouts in a row count as a failure. One is only a slow tool.
	frozenAfter = 3
)

// transport carries requests to one replica.
type transport interface {
	// send fills in reply, unless it fails.
	send(ctx context.Context, r *Request, to target, reply *Response) error
	close()
}

type replica struct {
	transport
	// address leaves out the path, which may hold a secret. label is the
	// address too, but numbered if another replica has the same.
	address, label, tag string
	host, query         string
	// path is the endpoint, as corrected by a slash redirect.
	path atomic.Pointer[string]
	busy atomic.Int64
	// restUntil is in Unix nanoseconds, and zero while the replica answers.
	restUntil atomic.Int64
	// timeouts counts those since its last answer.
	timeouts atomic.Int64
}

// Pool is the replicas of one MCP server.
type Pool struct {
	replicas []*replica
	own      []Field
	turn     atomic.Uint64
}

// NewPool prepares the upstreams of a resolved configuration, or else nested.
func NewPool(cfg *config.Gateway, nested Nested) (*Pool, error) {
	p := &Pool{}
	for _, h := range cfg.UpstreamHeaders {
		p.own = append(p.own, Field{Name: http.CanonicalHeaderKey(h.Name), Value: h.Value})
	}
	if nested != nil {
		p.add(&replica{transport: nested, address: "reverse_proxy"}, cfg.Paths[0])
	}
	for _, text := range cfg.Upstreams {
		u, err := config.ParseUpstream(text)
		if err != nil {
			return nil, err
		}
		p.add(&replica{
			transport: newDialer(u),
			address:   u.Address,
			host:      cmp.Or(cfg.UpstreamHost, u.Host),
			query:     u.Query,
		}, cmp.Or(u.Path, cfg.Paths[0]))
	}
	return p, nil
}

func (p *Pool) add(r *replica, path string) {
	r.label, r.tag = r.address, fmt.Sprintf("%.4x", sha256.Sum256([]byte(r.address+path)))
	if slices.ContainsFunc(p.replicas, func(other *replica) bool { return other.address == r.address }) {
		r.label = fmt.Sprintf("%s #%d", r.address, len(p.replicas)+1)
	}
	r.path.Store(&path)
	p.replicas = append(p.replicas, r)
}

// Replicated reports whether there is more than one replica.
func (p *Pool) Replicated() bool { return len(p.replicas) > 1 }

// Has reports whether a replica has the tag.
func (p *Pool) Has(tag string) bool { return p.tagged(tag) != nil }

func (p *Pool) tagged(tag string) *replica {
	for _, r := range p.replicas {
		if r.tag == tag {
			return r
		}
	}
	return nil
}

// Send fills in a zero reply, and returns once its head has come. Unless it
// fails, the reply must be closed. A request moves to another replica only if
// nothing of it was sent. When ctx ends, so does the exchange, within [watchDelay].
func (p *Pool) Send(ctx context.Context, r *Request, reply *Response) error {
	if r.Replica != "" {
		to := p.tagged(r.Replica)
		if to == nil {
			return errNoReplica
		}
		return p.sendTo(ctx, r, to, reply)
	}
	var tried []*replica
	for {
		to := p.pick(tried)
		err := p.sendTo(ctx, r, to, reply)
		if !errors.Is(err, errNotSent) || reply.stopped(ctx) != nil || len(tried)+1 == len(p.replicas) {
			return err
		}
		tried = append(tried, to)
	}
}

// pick returns the least busy replica that is not resting, if there is one.
// Equals take turns.
func (p *Pool) pick(tried []*replica) *replica {
	if !p.Replicated() {
		return p.replicas[0]
	}
	const resting = 1 << 40 // more than any replica is busy
	now := time.Now()
	var room [8]*replica
	idlest, least := room[:0], int64(2*resting)
	for _, r := range p.replicas {
		load := r.busy.Load()
		if r.restUntil.Load() > now.UnixNano() {
			load += resting
		}
		if load > least || slices.Contains(tried, r) {
			continue
		}
		if load < least {
			idlest, least = idlest[:0], load
		}
		idlest = append(idlest, r)
	}
	r := idlest[p.turn.Add(1)%uint64(len(idlest))]
	if r.restUntil.Load() != 0 {
		r.restUntil.Store(now.Add(dialTimeout).UnixNano()) // one request finds out, not all that come meanwhile
	}
	return r
}

func (p *Pool) sendTo(ctx context.Context, r *Request, to *replica, reply *Response) error {
	at := target{host: to.host, path: r.Path, query: r.Query, own: p.own}
	if r.Path == "" {
		at.path = *to.path.Load()
		if to.query != "" {
			at.query = strings.TrimSuffix(to.query+"&"+r.Query, "&")
		}
	}
	if err := to.exchange(ctx, r, at, reply); err != nil || r.Path != "" {
		return err
	}
	path, ok := slashRedirect(reply, at.path)
	if !ok {
		return nil
	}
	// A redirect says that the request was not acted on, so this is no replay.
	_ = reply.Close()
	at.path = path
	to.path.Store(&path)
	return to.exchange(ctx, r, at, reply)
}

func (r *replica) exchange(ctx context.Context, request *Request, at target, reply *Response) error {
	reply.replica, reply.host = r, at.host
	if request.From != nil { // the gateway's own stream would shun a replica for good
		reply.load = 1
	}
	r.busy.Add(reply.load)
	if err := r.send(ctx, request, at, reply); err != nil {
		r.busy.Add(-reply.load)
		if why := reply.stopped(ctx); why == nil || errors.Is(why, context.DeadlineExceeded) && r.timeouts.Add(1) >= frozenAfter {
			r.restUntil.Store(time.Now().Add(restAfterFailure).UnixNano())
		}
		return fmt.Errorf("upstream %s: %w", r.label, err)
	}
	r.restUntil.Store(0)
	r.timeouts.Store(0)
	return nil
}

// Health is how one replica stands.
type Health struct {
	Address string `json:"address"`
	// Up is false if the last request to it failed.
	Up bool `json:"up"`
	// Busy counts its open requests and streams.
	Busy int64 `json:"busy"`
}

// Health lists the replicas in the order of the configuration.
func (p *Pool) Health() []Health {
	health := make([]Health, len(p.replicas))
	for i, r := range p.replicas {
		health[i] = Health{Address: r.label, Up: r.restUntil.Load() == 0, Busy: r.busy.Load()}
	}
	return health
}

// Close drops idle connections. Requests may still be sent.
func (p *Pool) Close() {
	for _, r := range p.replicas {
		r.close()
	}
}
