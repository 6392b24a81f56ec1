package auth

import (
	"sync"
	"time"

	"go.uber.org/zap"
)

// outageCalm is how long nothing must fail for an outage to be over, so that a
// source which fails every other lookup does not fill the log.
const outageCalm = 5 * time.Second

// outage logs the start and the end of a run of failures.
type outage struct {
	subject string

	mu  sync.Mutex
	log *zap.Logger
	// lastFailure is zero between outages.
	lastFailure time.Time
}

// record takes the result of one lookup. err must quote no secret.
func (o *outage) record(err error, now time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	ongoing := !o.lastFailure.IsZero()
	switch {
	case err != nil:
		if !ongoing {
			o.log.Error("cannot look up "+o.subject, zap.Error(err))
		}
		o.lastFailure = now
	case ongoing && now.Sub(o.lastFailure) >= outageCalm:
		o.log.Info("can look up " + o.subject + " again")
		o.lastFailure = time.Time{}
	}
}

func (o *outage) mute() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.log = zap.NewNop()
}
