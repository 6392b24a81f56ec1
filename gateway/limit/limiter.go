package limit

import (
	"errors"
	"time"

	"github.com/mcpgate/mcpgate/config"
)

// ErrUnavailable is a charge that the shared store could not take, when it is
// not allowed to fall back on memory.
var ErrUnavailable = errors.New("the shared counters cannot be reached")

// Shared is counts that several instances charge.
type Shared interface {
	// Charge is as [Memory.Charge], by the store's own clock, but leaves Wait
	// to be worked out from Seen. After an error the draws are as they were.
	Charge(draws []Draw) (Receipt, error)
}

// Receipt is a shared store's record of one charge.
type Receipt interface {
	// Provisional reports whether what the store showed may yet shrink,
	// because it includes charges that will be refunded.
	Provisional() bool
	// Refund takes the whole charge back.
	Refund()
	// Release gives back its concurrent slots.
	Release()
}

// provisionalTrust is how long a refusal is remembered that may prove too harsh.
const provisionalTrust = time.Second

// Limiter charges requests. Memory always counts what this instance admits,
// so the limits hold here even if Shared is lost, or loses its data.
type Limiter struct {
	Memory *Memory
	// Shared may be nil.
	Shared Shared
	// RequireShared refuses to go on by Memory alone.
	RequireShared bool
}

// Charge adds all of a request's draws that fit, unless one that refuses does
// not. If [Refused] then finds none, the caller must call [Limiter.Release]
// when the request ends. The receipt may be nil.
func (l *Limiter) Charge(now func() time.Time, draws []Draw) (Receipt, error) {
	if l.Shared == nil || len(draws) == 0 {
		l.Memory.Charge(now(), draws)
		return nil, nil
	}
	// What memory alone refuses is still shown to the shared store once, since
	// the true wait may depend on what other instances admitted.
	if l.Memory.peek(now(), draws) {
		return nil, nil
	}
	receipt, err := l.Shared.Charge(draws)
	if err != nil {
		if l.RequireShared && Refused(draws) == nil {
			return nil, ErrUnavailable
		}
		l.Memory.Charge(now(), draws)
		return nil, nil
	}

	at := now()
	if Refused(draws) != nil {
		trust := config.MaxWindow
		if receipt.Provisional() {
			trust = provisionalTrust
		}
		l.Memory.remember(at, draws, trust)
		return nil, nil
	}
	if l.Memory.Charge(at, draws); Refused(draws) != nil {
		receipt.Refund()
		return nil, nil
	}
	return receipt, nil
}

// Release gives back the slots that an admitted request holds.
func (l *Limiter) Release(draws []Draw, receipt Receipt) {
	l.Memory.Release(draws)
	if receipt != nil {
		receipt.Release()
	}
}
