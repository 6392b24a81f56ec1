package redisstore

import (
	"context"
	"runtime"
	"sync"
	"time"
)

const (
	// maxBatchEntries keeps one run of the script short, and within Lua's stack.
	maxBatchEntries = 512
	// overlap is how many batches may be in flight to a distant Redis, so that
	// waiting for the one before uses little of the timeout.
	overlap = 10
)

// batcher gathers the requests that come while Redis is answering others, so
// that they cost one round trip and one run of the script. A lone request goes
// at once. Counts stay exact: nothing is admitted before Redis has answered.
type batcher struct {
	mu sync.Mutex
	// open takes new requests, and last is the batch that was begun before it.
	open, last *batch
	// handover reaches a sender that has nothing to do.
	handover chan *batch
}

type batch struct {
	calls   []*call // by hash tag
	entries int
	// before is the batch to wait for, until this one is sent.
	before *batch

	finish sync.Once
	done   chan struct{}
	err    error
}

// enqueue has write add a request to the call for a hash tag, and returns the
// batch to wait for. The call may be read only if that ends without error.
func (s *Store) enqueue(tag int, write func(*call)) (*batch, *call) {
	q := &s.batches
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.open == nil || q.open.entries >= maxBatchEntries {
		q.open = &batch{calls: make([]*call, s.tagCount()), before: q.last, done: make(chan struct{})}
		q.last = q.open
		select {
		case q.handover <- q.open:
		default:
			go s.send(q.open)
		}
	}
	b := q.open
	if b.calls[tag] == nil {
		b.calls[tag] = &call{}
	}
	c := b.calls[tag]
	b.entries -= c.entries()
	write(c)
	b.entries += c.entries()
	return b, c
}

// startSenders starts one for the batch in flight and one for the next. A new
// goroutine for each batch would spend a fifth of its time growing its stack.
func (s *Store) startSenders(ctx context.Context) {
	s.batches.handover = make(chan *batch)
	for range 2 {
		go func() {
			for {
				select {
				case b := <-s.batches.handover:
					s.send(b)
				case <-ctx.Done():
					return
				}
			}
		}()
	}
}

// send ends a batch once Redis has had its timeout, even if the client does not return.
func (s *Store) send(b *batch) {
	left := s.timeout
	if b.before != nil {
		began, patience := time.Now(), s.timeout/overlap
		await(b.before.done, 1, patience)
		b.before, left = nil, left-min(time.Since(began), patience)
	}
	runtime.Gosched() // lets the requests that have already arrived join in

	// This is [within], but with no second goroutine unless the first step runs out.
	ctx, cancel := context.WithTimeout(context.Background(), left+longestLag)
	defer cancel()
	defer time.AfterFunc(left/steps, func() {
		if !await(b.done, steps-1, left/steps) {
			s.end(b, errLate) // first, so that the log names this cause
			cancel()
		}
	}).Stop()

	s.batches.mu.Lock()
	if s.batches.open == b {
		s.batches.open = nil
	}
	s.batches.mu.Unlock()

	calls := make([]*call, 0, 1)
	for _, c := range b.calls {
		if c != nil {
			calls = append(calls, c)
		}
	}
	s.end(b, s.script.run(ctx, s.client, calls))
}

func (s *Store) end(b *batch, err error) {
	b.finish.Do(func() {
		if b.err = err; err != nil {
			s.fail(err)
		}
		close(b.done)
	})
}

func (b *batch) wait() error {
	<-b.done
	return b.err
}
