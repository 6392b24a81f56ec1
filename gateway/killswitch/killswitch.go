// Package killswitch keeps the state of a gateway's kill switch: in memory, in
// a file so that it outlives restarts, and in a store that instances share.
// Of two states the later change wins, wherever it was made.
package killswitch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/renameio/v2/maybe"

	"github.com/mcpgate/mcpgate/config"
)

// format is the version of a stored [State].
const format = 1

// State is the switch, as it is stored.
type State struct {
	Format     int             `json:"format"`
	Off        bool            `json:"off"`
	RetryAfter config.Duration `json:"retry_after,omitempty"`
	// Changed orders states, in Unix milliseconds. It is zero for a switch never thrown.
	Changed int64 `json:"changed"`
}

// Decode reads a stored state.
func Decode(data []byte) (State, error) {
	var s State
	if err := json.Unmarshal(data, &s); err != nil {
		return State{}, fmt.Errorf("the switch's state is damaged: %w", err)
	}
	if s.Format != format {
		return State{}, fmt.Errorf("the switch's state has format %d, and this mcpgate reads format %d", s.Format, format)
	}
	return s, nil
}

// Encode writes a state for storing.
func (s State) Encode() []byte {
	s.Format = format
	data, _ := json.Marshal(s) // none of its fields can fail
	return data
}

// Shared is the state that all instances see.
type Shared interface {
	// ReadSwitch returns the zero State if none is stored.
	ReadSwitch(ctx context.Context) (State, error)
	// OfferSwitch stores a state unless a later one is there.
	OfferSwitch(ctx context.Context, s State) error
}

// ErrNotShared is a change that holds on this instance alone for now.
var ErrNotShared = errors.New("the change holds on this instance only, because Redis does not answer; it reaches the others when Redis returns")

// Switch is one instance's view of the switch.
type Switch struct {
	path  string
	state atomic.Pointer[State]
	mu    sync.Mutex // orders changes
}

// Open reads the switch from its file, which need not exist.
func Open(path string) (*Switch, error) {
	var state State
	data, err := config.ReadText(path)
	if err == nil {
		state, err = Decode(data)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; mend or delete %s", err, path)
	}
	s := &Switch{path: path}
	s.state.Store(&state)
	return s, nil
}

// State is the last state known.
func (s *Switch) State() State { return *s.state.Load() }

// Set throws the switch. Even with an error, this instance obeys. Shared may be nil.
func (s *Switch) Set(ctx context.Context, shared Shared, off bool, retryAfter config.Duration) error {
	// The change must outrank one made where the clock is ahead.
	latest := s.State().Changed
	if shared != nil {
		if theirs, err := shared.ReadSwitch(ctx); err == nil {
			latest = max(latest, theirs.Changed)
		}
	}
	state := State{Off: off, RetryAfter: retryAfter, Changed: max(time.Now().UnixMilli(), latest+1)}
	err := s.adopt(state)
	if shared != nil && shared.OfferSwitch(ctx, state) != nil {
		err = errors.Join(err, ErrNotShared)
	}
	return err
}

// Learn takes the shared state if that is the later, and changes nothing there.
func (s *Switch) Learn(ctx context.Context, shared Shared) error {
	theirs, err := shared.ReadSwitch(ctx)
	if err != nil {
		return err
	}
	return s.adopt(theirs)
}

// Sync gives the later state to whichever side lacks it. That also restores
// the switch to a store that came back empty.
func (s *Switch) Sync(ctx context.Context, shared Shared) error {
	theirs, err := shared.ReadSwitch(ctx)
	if err != nil {
		return err
	}
	if ours := s.State(); ours.Changed > theirs.Changed {
		return shared.OfferSwitch(ctx, ours)
	}
	return s.adopt(theirs)
}

func (s *Switch) adopt(state State) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.State(); state.Changed < known.Changed || state.Changed == known.Changed && state.Off == known.Off {
		return nil
	}
	s.state.Store(&state)
	err := os.MkdirAll(filepath.Dir(s.path), 0o700)
	if err == nil {
		err = maybe.WriteFile(s.path, state.Encode(), 0o600)
	}
	if err != nil {
		return fmt.Errorf("the change holds, but will not outlive a restart: %w", err)
	}
	return nil
}
