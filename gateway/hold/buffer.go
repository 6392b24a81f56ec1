// Package hold keeps bodies in memory within a budget that no one caller can
// use up. Room is taken as bytes arrive, never for a length that is only declared.
package hold

import (
	"errors"
	"io"
	"math/bits"
	"sync"
	"time"
)

// Why a buffer cannot take more.
var (
	ErrTooLarge = errors.New("the body is larger than its limit")
	ErrNoRoom   = errors.New("the memory for bodies is used up")
)

const (
	// Free is how much a buffer holds outside the budget: about what its
	// connection costs anyway, so that ordinary calls pass whatever is held.
	Free = 16 << 10
	// slack lets a buffer see the end of a body that is exactly a power of two.
	slack = 64
	// firstSize is where a buffer starts when the length is unknown.
	firstSize = 512
)

// Buffer is one body in memory. Its bytes are valid until it grows or is released.
type Buffer struct {
	Budget *Budget
	Owner  Owner
	Bytes  []byte
	// Interrupt, if set, makes the source's Read fail. The budget may call it,
	// from any goroutine, to take room back from a ReadAll that is slow.
	Interrupt func()

	// pooled is the whole of Bytes' array, if that is on the budget.
	pooled *[]byte
	share  *share
}

// pools holds arrays by the power of two that is their size.
var pools [32]sync.Pool

// ReadAll reads src to its end, which is length bytes away if length is not
// negative. After an error, Bytes holds what was read.
func (b *Buffer) ReadAll(src io.Reader, length int64, limit int) (err error) {
	for err == nil {
		err = b.Fill(src, length, limit)
	}
	switch {
	case b.share != nil && !b.Budget.arrived(b.share):
		return ErrNoRoom
	case len(b.Bytes) > limit:
		return ErrTooLarge
	case errors.Is(err, io.EOF):
		return nil
	}
	return err
}

// Fill appends the outcome of one Read, and stops one byte past limit. Length
// is as for [Buffer.ReadAll].
func (b *Buffer) Fill(src io.Reader, length int64, limit int) error {
	if len(b.Bytes) > limit {
		return ErrTooLarge
	}
	if len(b.Bytes) == cap(b.Bytes) {
		size := min(max(4*b.size(), firstSize), limit)
		if length >= int64(len(b.Bytes)) {
			size = int(min(int64(max(size, min(Free, limit))), length))
		} else if b.size() >= 1<<20 { // with no end in sight, a large step could be mostly waste
			size = min(2*b.size(), limit)
		}
		if !b.grow(size) {
			return ErrNoRoom
		}
	}
	n, err := src.Read(b.Bytes[len(b.Bytes):min(cap(b.Bytes), limit+1)])
	b.Bytes = b.Bytes[:len(b.Bytes)+n]
	return err
}

// Reserve makes room for size bytes at once, if the budget has it.
func (b *Buffer) Reserve(size int) {
	if size > cap(b.Bytes) {
		b.grow(size)
	}
}

// size is the capacity that was asked for, without what grow adds to see the end.
func (b *Buffer) size() int {
	if b.pooled != nil {
		return cap(*b.pooled) - slack
	}
	return max(cap(b.Bytes)-1, 0)
}

// grow moves the bytes to an array of more than size.
func (b *Buffer) grow(size int) bool {
	if size <= Free {
		b.Bytes = append(make([]byte, 0, size+1), b.Bytes...)
		return true
	}
	class := bits.Len(uint(size - 1))
	if b.share == nil {
		b.share = &share{owner: b.Owner, interrupt: b.Interrupt}
	}
	if !b.Budget.resize(b.share, 1<<class, time.Now()) {
		return false
	}
	array, ok := pools[class].Get().(*[]byte)
	if !ok {
		array = new(make([]byte, 0, 1<<class+slack))
	}
	b.Bytes = append((*array)[:0], b.Bytes...)
	b.recycle()
	b.pooled = array
	return true
}

func (b *Buffer) recycle() {
	if b.pooled != nil {
		pools[bits.Len(uint(b.size()-1))].Put(b.pooled)
	}
}

// Release empties the buffer and gives its memory to the next. It may be used again.
func (b *Buffer) Release() {
	b.recycle()
	b.Abandon()
}

// Abandon is Release for bytes that something may still be reading.
func (b *Buffer) Abandon() {
	if b.share != nil {
		b.Budget.free(b.share)
	}
	b.Bytes, b.pooled, b.share = nil, nil, nil
}
