package redisstore

import (
	"cmp"
	"encoding/hex"
	"hash/crc32"
	"iter"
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
	draws []limit.Draw
	// lease is nil unless the request holds concurrent slots.
	lease   *lease
	leaseID string
	parts   []part

	partRoom [1]part
}

// part is those of a request's draws that share a hash tag, and so a run of the script.
type part struct {
	tag, draws int
	// charged is Redis's time of the charge, or zero.
	charged int64
}

// Charge implements [limit.Shared]. In a cluster, draws for different subjects
// may live on different shards. They are then charged in turn, the most widely
// shared last, and refunded if a later one refuses.
func (s *Store) Charge(draws []limit.Draw) (limit.Receipt, error) {
	if !s.Up() {
		return nil, ErrDown
	}
	r := &receipt{store: s, draws: draws, leaseID: newLeaseID(draws)}
	r.divide()

	var before []limit.Draw
	if r.Provisional() {
		before = slices.Clone(draws)
	}
	for i := range r.parts {
		if err := r.charge(&r.parts[i]); err != nil {
			copy(draws, before)
			r.lease = s.leases.open(r.leaseID, draws) // the script may yet run
			r.Release()
			return nil, err
		}
	}
	if r.parts[0].charged != 0 {
		r.lease = s.leases.open(r.leaseID, draws)
	}
	if limit.Refused(draws) != nil {
		r.Refund()
	}
	return r, nil
}

func (r *receipt) divide() {
	r.parts = r.partRoom[:0]
	for i := range r.draws {
		tag := r.store.tagOf(&r.draws[i])
		at := slices.IndexFunc(r.parts, func(p part) bool { return p.tag == tag })
		if at < 0 {
			at, r.parts = len(r.parts), append(r.parts, part{tag: tag})
		}
		r.parts[at].draws++
	}
	slices.SortFunc(r.parts, func(a, b part) int { return cmp.Compare(a.rank(), b.rank()) })
}

func (p part) rank() int {
	if p.tag == everyonesTag {
		return clusterTags
	}
	return p.tag
}

var everyonesTag = (&Store{sharded: true}).tagOf(&limit.Draw{Subject: limit.Everyone})

func (r *receipt) drawsOf(p *part) iter.Seq[*limit.Draw] {
	return func(yield func(*limit.Draw) bool) {
		for i := range r.draws {
			if d := &r.draws[i]; r.store.tagOf(d) == p.tag && !yield(d) {
				return
			}
		}
	}
}

// charge runs one part. For a request that is already refused it only looks,
// so that the wait announced is the longest of all.
func (r *receipt) charge(p *part) error {
	s, v := r.store, verbCharge
	if limit.Refused(r.draws) != nil {
		v = verbLook
	}
	var index int
	b, c := s.enqueue(p.tag, func(c *call) {
		index = c.begin(v, p.draws, r.leaseID)
		for d := range r.drawsOf(p) {
			c.add(s.key(d), entryOf(d))
		}
	})
	if err := b.wait(); err != nil {
		return err
	}
	for d := range r.drawsOf(p) {
		c.report(index, d)
		index++
	}
	if limit.Refused(r.draws) == nil {
		p.charged = c.now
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

func (r *receipt) Provisional() bool { return len(r.parts) > 1 }

func (r *receipt) Refund() {
	s := r.store
	var last *batch
	for i := range r.parts {
		p := &r.parts[i]
		for d := range r.drawsOf(p) {
			// Only Redis's verdict says what it charged: Seen is nil unless it found the draw over.
			if p.charged != 0 && d.Cost > 0 && d.Counter.Window > 0 && d.Seen == nil && s.Up() {
				last, _ = s.enqueue(p.tag, func(c *call) {
					c.begin(verbUndo, 1, strconv.FormatInt(p.charged, 10))
					c.add(s.key(d), entryOf(d))
				})
			}
		}
		p.charged = 0
	}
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
