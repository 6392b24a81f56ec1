// Package hold keeps bodies in memory within a budget that no one caller can
// use up. Room is taken as bytes arrive, never for a length that is only declared.
package hold

import (
	"errors"
	"io"
	"math/bits"
	"sync"
)

// Why a buffer cannot take more.
var (
	ErrTooLarge = errors.New("the body is larger than its limit")
	ErrNoRoom   = errors.New("the memory for bodies is used up")
)

const (
	// free is how much a buffer holds outside the budget: about what its
	// connection costs anyway, so that ordinary calls pass whatever is held.
	free = 16 << 10
	// Buffers above modest leave an eighth of the budget to those below.
	modest = 256 << 10
	// slack lets a buffer see the end of a body that is exactly a power of two.
	slack = 64
	// firstSize is where a buffer starts when the length is unknown.
	firstSize = 512
)

// Owner is the caller that a buffer is held for.
type Owner = [16]byte

// Budget is the memory that all buffers share. The zero value is ready.
type Budget struct {
	mu      sync.Mutex
	held    int
	byOwner map[Owner]int
}

// Total is the size of the budget. One owner may hold half of it. A buffer
// that holds more is admitted only while no other does, so that no limit is
// too large ever to be reached.
const Total = 256 << 20

func (b *Budget) resize(owner Owner, from, to int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	others, own := b.held-from, b.byOwner[owner]-from
	room := Total
	if to > modest {
		room -= Total / 8
	}
	if to > from && (others+min(to, Total/2) > room || own+min(to, Total/2) > Total/2) {
		return false
	}
	if b.byOwner == nil {
		b.byOwner = map[Owner]int{}
	}
	b.held, b.byOwner[owner] = others+to, own+to
	if own+to == 0 {
		delete(b.byOwner, owner)
	}
	return true
}

// Buffer is one body in memory. Its bytes are valid until it grows or is released.
type Buffer struct {
	Budget *Budget
	Owner  Owner
	Bytes  []byte
	// pooled is the whole of Bytes' array, if that is on the budget.
	pooled *[]byte
}

// pools holds arrays by the power of two that is their size.
var pools [32]sync.Pool

// ReadAll reads src to its end, which is length bytes away if length is not
// negative. After an error, Bytes holds what was read.
func (b *Buffer) ReadAll(src io.Reader, length int64, limit int) error {
	for {
		switch err := b.Fill(src, length, limit); {
		case len(b.Bytes) > limit:
			return ErrTooLarge
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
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
			size = int(min(int64(max(size, min(free, limit))), length))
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

func (b *Buffer) size() int {
	if b.pooled != nil {
		return b.charged()
	}
	return cap(b.Bytes) &^ 1
}

func (b *Buffer) charged() int {
	if b.pooled == nil {
		return 0
	}
	return cap(*b.pooled) - slack
}

// grow moves the bytes to an array of more than size.
func (b *Buffer) grow(size int) bool {
	if size <= free {
		b.Bytes = append(make([]byte, 0, size+1), b.Bytes...)
		return true
	}
	class := bits.Len(uint(size - 1))
	if !b.Budget.resize(b.Owner, b.charged(), 1<<class) {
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
		pools[bits.Len(uint(b.charged()-1))].Put(b.pooled)
	}
}

// Release empties the buffer and gives its memory to the next. It may be used again.
func (b *Buffer) Release() {
	b.recycle()
	b.Abandon()
}

// Abandon is Release for bytes that something may still be reading.
func (b *Buffer) Abandon() {
	if b.pooled != nil {
		b.Budget.resize(b.Owner, b.charged(), 0)
	}
	b.Bytes, b.pooled = nil, nil
}
