package gateway

import (
	"bytes"
	"context"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway/message"
)

const (
	listCacheSize = 64 << 20

	scopePublic  = `"public"`
	scopePrivate = `"private"`
)

// listCache answers the list methods from memory.
type listCache struct {
	lifetime time.Duration
	entries  *otter.Cache[listKey, *listEntry]

	mu sync.Mutex
	// epoch counts drops, so that a list fetched before one is not kept after it.
	epoch   uint64
	flights map[listKey]chan struct{}
}

// listEntry is a result. For a modern client it is cut where its ttlMs goes.
type listEntry struct {
	head, tail []byte
	expires    time.Time
}

func newListCache(lifetime config.Duration) *listCache {
	if lifetime == 0 {
		return nil
	}
	return &listCache{
		lifetime: time.Duration(lifetime),
		flights:  map[listKey]chan struct{}{},
		entries: otter.Must(&otter.Options[listKey, *listEntry]{
			MaximumWeight: listCacheSize,
			Weigher: func(k listKey, e *listEntry) uint32 {
				return uint32(256 + len(k.cursor) + len(k.query) + len(k.headers) + len(e.head) + len(e.tail))
			},
		}),
	}
}

// drop forgets every list. The cache may be nil.
func (l *listCache) drop() {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.epoch++
	l.entries.InvalidateAll()
}

// cacheUse is one call's business with the cache.
type cacheUse struct {
	cache *listCache
	// keys has one for each message, with no method where that is no list.
	// It is nil unless the reply may be kept.
	keys  []listKey
	epoch uint64
	// flight is set on the call that others are waiting for.
	flight    chan struct{}
	flightKey *listKey
}

// answerFromCache answers a request if every message of it is a cached list.
// On a miss it waits once for a call that is already fetching the same one.
func (c *call) answerFromCache(ctx context.Context) bool {
	keys := c.listKeys()
	if keys == nil {
		return false
	}
	if c.answerLists(keys) {
		return true
	}
	l := c.g.lists
	l.mu.Lock()
	c.cached = cacheUse{cache: l, keys: keys, epoch: l.epoch}
	flight := l.flights[keys[0]]
	if flight == nil && !c.body.Batch {
		c.cached.flight, c.cached.flightKey = make(chan struct{}), &keys[0]
		l.flights[keys[0]] = c.cached.flight
	}
	l.mu.Unlock()
	if flight != nil {
		select {
		case <-flight:
		case <-ctx.Done():
		}
	}
	if c.answerLists(keys) {
		c.cached.land()
		return true
	}
	return false
}

func (c *call) answerLists(keys []listKey) bool {
	now := time.Now()
	var parts [][]byte
	for i, key := range keys {
		entry, ok := c.g.lists.entries.GetIfPresent(key)
		if !ok || !entry.expires.After(now) {
			return false
		}
		parts = append(parts, []byte(","), message.ResultPrefix(c.body.Messages[i].ID))
		parts = append(append(parts, entry.parts(now)...), []byte("}"))
	}
	parts[0] = nil
	if c.body.Batch {
		parts[0] = []byte("[")
		parts = append(parts, []byte("]"))
	}
	c.outcome = fromCache
	c.respond(http.StatusOK, jsonContent, parts...)
	return true
}

func (e *listEntry) parts(now time.Time) [][]byte {
	if e.tail == nil {
		return [][]byte{e.head}
	}
	return [][]byte{e.head, strconv.AppendInt(nil, e.expires.Sub(now).Milliseconds(), 10), e.tail}
}

// cacheList keeps a result if it answers a list, and returns it as the cache would serve it.
func (c *call) cacheList(id, result []byte) []byte {
	key, ok := c.listKeyOf(id)
	if !ok {
		return result
	}
	l, now := c.g.lists, time.Now()
	entry := &listEntry{head: bytes.Clone(result), expires: now.Add(l.lifetime)}
	if c.modern {
		scope := scopePublic
		if c.identity != nil || c.g.tools.VariesByPlan() {
			scope = scopePrivate
		}
		hinted := message.WithMember(message.WithMember(result, "resultType", []byte(`"complete"`)), "cacheScope", []byte(scope))
		gap := []byte{0} // which no JSON holds
		entry.head, entry.tail, _ = bytes.Cut(message.WithMember(hinted, "ttlMs", gap), gap)
		result = slices.Concat(entry.parts(now)...)
	}
	l.mu.Lock()
	if l.epoch == c.cached.epoch && bytes.IndexByte(entry.tail, 0) < 0 {
		l.entries.Set(key, entry)
	}
	l.mu.Unlock()
	return result
}

func isCacheable(r message.Reply) bool {
	kind := string(r.Outline.Type)
	return r.Result[0] == '{' && (kind == "" || kind == `"complete"`) && string(r.Outline.CacheScope) != scopePrivate
}

// note gives up on keeping a reply whose headers mark it private, or say that
// it varies by more than the gateway decides.
func (u *cacheUse) note(header http.Header) {
	if u.keys == nil {
		return
	}
	varies := strings.Trim(ourVary.ReplaceAllString(strings.Join(header["Vary"], ","), ""), ", ") != ""
	if varies || strings.Contains(strings.ToLower(strings.Join(header["Cache-Control"], ",")), "private") {
		u.keys = nil
		u.land()
	}
}

var ourVary = regexp.MustCompile(`(?i)accept(-encoding|-language)?|origin|authorization|cookie|access-control-[a-z-]+|mcp-[a-z-]+`)

// land lets those who wait for this call go on.
func (u *cacheUse) land() {
	if u.flight == nil {
		return
	}
	u.cache.mu.Lock()
	defer u.cache.mu.Unlock()
	delete(u.cache.flights, *u.flightKey)
	close(u.flight)
	u.flight = nil
}
