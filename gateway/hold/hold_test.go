package hold

import (
	"bytes"
	"errors"
	"io"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"
)

func TestReadAllStopsExactlyAtTheLimit(t *testing.T) {
	sizes := rapid.OneOf(rapid.IntRange(0, 200_000), rapid.SampledFrom([]int{511, 512, 513, Free, Free + 1, 1 << 16, 1<<16 + 1, 1<<16 + slack}))
	rapid.Check(t, func(t *rapid.T) {
		data, limit := bytes.Repeat([]byte("x"), sizes.Draw(t, "size")), max(sizes.Draw(t, "limit"), 1)
		length := rapid.SampledFrom([]int64{-1, 3, int64(len(data))}).Draw(t, "declared")
		b := Buffer{Budget: new(Budget)}
		err := b.ReadAll(iotest.HalfReader(bytes.NewReader(data)), length, limit)
		if len(data) > limit && !errors.Is(err, ErrTooLarge) || len(data) <= limit && (err != nil || !bytes.Equal(b.Bytes, data)) {
			t.Fatalf("read %d bytes, %v", len(b.Bytes), err)
		}
		if b.Release(); b.Budget.held != 0 || len(b.Budget.byOwner) != 0 {
			t.Fatalf("%d bytes are still on the budget", b.Budget.held)
		}
	})
}

func TestNoOneCallerUsesUpTheBudget(t *testing.T) {
	budget := new(Budget)
	hold := func(owner byte, size int) bool { return budget.resize(&share{owner: Owner{owner}}, size, time.Now()) }
	held := 0
	for hold(1, 4<<20) {
		held += 4 << 20
	}
	if held != Total/2 || !hold(2, 4<<20) {
		t.Fatalf("one caller holds %d bytes, or leaves another none", held)
	}
	for owner := byte(3); hold(owner, 4<<20); owner++ {
		held += 4 << 20
	}
	if held > Total || !hold(200, modest) {
		t.Fatalf("large bodies hold %d bytes, or leave none for modest ones", held)
	}
}

func TestADeclaredLengthTakesNoRoom(t *testing.T) {
	b := Buffer{Budget: new(Budget)}
	if err := b.ReadAll(iotest.ErrReader(io.ErrUnexpectedEOF), 4<<20, 4<<20); err == nil || b.Budget.held != 0 {
		t.Fatalf("%d bytes are held, %v", b.Budget.held, err)
	}
}

func TestSlowBodiesGiveWayWhenRoomRunsOut(t *testing.T) {
	budget, began, interrupted := new(Budget), time.Now(), 0
	var slow []*share
	for n := 0; ; n++ {
		s := &share{owner: Owner{byte(n), byte(n >> 8)}, interrupt: func() { interrupted++ }}
		if !budget.resize(s, modest, began) {
			break
		}
		slow = append(slow, s)
	}
	budget.arrived(slow[0])
	if interrupted > 0 || !budget.resize(&share{owner: Owner{15: 1}}, modest, began.Add(patience)) || interrupted != 1 {
		t.Fatalf("%d were interrupted", interrupted)
	}
	if !budget.arrived(slow[0]) || budget.arrived(slow[1]) || !budget.arrived(slow[2]) {
		t.Error("the one to give way is the oldest that is still arriving")
	}
}
