package redisstore

import (
	"context"
	"errors"
	"runtime"
	"time"
)

// A gateway that is short of CPU, or throttled by its container, may not look
// at a reply until long after it came. A plain deadline would blame Redis for
// that, and stop sharing limits just when load is highest.

const (
	// steps is how many parts a wait is made of. A late part takes nothing from the others.
	steps = 5
	// longestLag is how long after its patience a command is cut off regardless.
	longestLag = 2 * time.Second
)

var errLate = errors.New("no answer within the timeout")

// await reports whether done closes within some steps. After each, every
// goroutine that is waiting for the CPU has its turn.
func await(done <-chan struct{}, steps int, step time.Duration) bool {
	for range steps {
		select {
		case <-done:
			return true
		case <-time.After(step):
			runtime.Gosched()
		}
	}
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// within returns a command's outcome, or [errLate]. The command is then no longer
// sent, but Redis may yet run one that was.
func within[T any](ctx context.Context, patience time.Duration, command func(context.Context) (T, error)) (none T, _ error) {
	ctx, cancel := context.WithTimeout(ctx, patience+longestLag)
	defer cancel()
	var result T
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = command(ctx)
	}()
	if !await(done, steps, patience/steps) {
		return none, errLate
	}
	return result, err
}
