package redisstore

import (
	"cmp"
	"encoding/hex"
	"hash/crc32"
	"slices"
	"strconv"

	"github.com/mcpgate/mcpgate/gateway/limit"
)

// clusterTags is how many hash tags a cluster's callers are spread over: enough
// to share out among the shards, and few enough that charges still go together.
const clusterTags = 64

func (s *Store) tagCount() int {
	if s.sharded {
		return clusterTags
	}
	return 1
}

func (s *Store) tagOf(d *limit.Draw) int {
	if !s.sharded {
		return 0
	}
	return int(crc32.ChecksumIEEE(d.Subject[:]) % clusterTags)
}

func (s *Store) appendTagPrefix(dst []byte, tag int) []byte {
	return append(strconv.AppendInt(append(append(dst, s.prefix...), "limit:{"...), int64(tag), 10), "}:"...)
}

// key holds nothing that a caller wrote: a subject is an address or a digest.
func (s *Store) key(d *limit.Draw) string {
	var room [160]byte
	key := append(append(s.appendTagPrefix(room[:0], s.tagOf(d)), d.Counter.Name...), ':')
	return string(hex.AppendEncode(key, d.Subject[:]))
}

// receipt is what one request has charged.
type receipt struct {
	store *Store
	// lease is nil unless the request holds concurrent slots.
	lease   *lease
	leaseID string
	// parts were charged, each in one run of the script.
	parts       []part
	provisional bool

	partRoom [1]part
}

// part is the draws of one request that share a hash tag.
type part struct {
	draws   []*limit.Draw
	charged int64
}

// Charge implements [limit.Shared]. In a cluster, draws for different subjects
// may live on different shards. They are then charged in turn, the most widely
// shared last, and refunded if a later one refuses.
func (s *Store) Charge(draws []limit.Draw) (limit.Receipt, error) {
	if !s.Up() {
		return nil, ErrDown
	}
	r := &receipt{store: s, leaseID: newLeaseID(draws)}
	r.parts = r.partRoom[:0]
	groups := s.byTag(draws)
	r.provisional = len(groups) > 1

	var before []limit.Draw
	if r.provisional {
		before = slices.Clone(draws)
	}
	for _, group := range groups {
		if err := r.charge(group, limit.Refused(draws) != nil); err != nil {
			copy(draws, before)
			r.lease = s.leases.open(r.leaseID, draws) // the script may yet run
			r.Release()
			return nil, err
		}
	}
	if len(r.parts) > 0 {
		r.lease = s.leases.open(r.leaseID, draws)
	}
	if limit.Refused(draws) != nil {
		r.Refund()
	}
	return r, nil
}

func (s *Store) byTag(draws []limit.Draw) [][]*limit.Draw {
	all := make([]*limit.Draw, len(draws))
	for i := range draws {
		all[i] = &draws[i]
	}
	if !s.sharded {
		return [][]*limit.Draw{all}
	}
	rank := func(d *limit.Draw) int {
		if tag := s.tagOf(d); tag != everyonesTag {
			return tag
		}
		return clusterTags
	}
	slices.SortFunc(all, func(a, b *limit.Draw) int { return cmp.Compare(rank(a), rank(b)) })
	var groups [][]*limit.Draw
	for start, end := 0, 1; end <= len(all); end++ {
		if end == len(all) || rank(all[end]) != rank(all[start]) {
			groups, start = append(groups, all[start:end]), end
		}
	}
	return groups
}

var everyonesTag = (&Store{sharded: true}).tagOf(&limit.Draw{Subject: limit.Everyone})

// charge runs one part. For a request that is already refused it only looks,
// so that the wait announced is the longest of all.
func (r *receipt) charge(draws []*limit.Draw, refused bool) error {
	s := r.store
	var first int
	b, c := s.enqueue(s.tagOf(draws[0]), func(c *call) {
		v := verbCharge
		if refused {
			v = verbLook
		}
		first = c.begin(v, len(draws), r.leaseID)
		for _, d := range draws {
			c.add(s.key(d), entryOf(d))
		}
	})
	if err := b.wait(); err != nil {
		return err
	}
	for i, d := range draws {
		c.report(first+i, d)
		refused = refused || d.Over && d.Refuses
	}
	if !refused {
		r.parts = append(r.parts, part{draws: draws, charged: c.now()})
	}
	return nil
}

func entryOf(d *limit.Draw) entry {
	e := entry{count: d.Count, cost: d.Cost, window: d.Counter.Window}
	if d.Refuses {
		e.flags |= flagRefuses
	}
	if d.Over {
		e.flags |= flagOver
	}
	return e
}

func (r *receipt) Provisional() bool { return r.provisional }

func (r *receipt) Refund() {
	s := r.store
	var last *batch
	for _, p := range r.parts {
		for _, d := range p.draws {
			// Only Redis's verdict says what it charged: Seen is nil unless it found the draw over.
			if d.Cost > 0 && d.Counter.Window > 0 && d.Seen == nil && s.Up() {
				last, _ = s.enqueue(s.tagOf(d), func(c *call) {
					c.begin(verbUndo, 1, strconv.FormatInt(p.charged, 10))
					c.add(s.key(d), entryOf(d))
				})
			}
		}
	}
	r.parts = nil
	r.Release()
	if last != nil {
		_ = last.wait() // a refund that is lost errs towards refusing
	}
}

func (r *receipt) Release() {
	if r.lease != nil {
		r.store.release(r.lease)
		r.lease = nil
	}
}
