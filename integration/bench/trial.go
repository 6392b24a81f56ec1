package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/mcpgate/mcpgate/integration/bench/machine"
)

// trial is one run of one scenario, and the testbed.T that owns its servers.
// As in a test, only the goroutine that runs it may make it fail.
type trial struct {
	options
	ctx      context.Context
	cores    machine.Cores
	scenario string
	report   report
	cleanups []func()
}

var errSkipped = errors.New("skipped")

// abort is the panic by which a trial ends early.
type abort struct{ reason error }

// attempt returns the reason why work ended early, or nil.
func attempt(work func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case abort:
			err = cause.reason
		default:
			panic(cause)
		}
	}()
	work()
	return nil
}

// conduct runs s, and cleans up however it ends.
func (t *trial) conduct(s scenario) error {
	defer func() {
		for _, cleanup := range slices.Backward(t.cleanups) {
			cleanup()
		}
	}()
	return attempt(func() { s.experiment.run(t) })
}

func (t *trial) Helper() {}

func (t *trial) Cleanup(cleanup func()) { t.cleanups = append(t.cleanups, cleanup) }

func (t *trial) TempDir() string {
	dir := must(os.MkdirTemp("", "mcpgate-bench-"))
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (t *trial) Fatalf(format string, args ...any) {
	panic(abort{fmt.Errorf(format, args...)})
}

func (t *trial) Skipf(format string, args ...any) {
	panic(abort{fmt.Errorf("%w, since %s", errSkipped, fmt.Sprintf(format, args...))})
}

// check fails the trial in progress on an error.
func check(err error) {
	if err != nil {
		panic(abort{err})
	}
}

// must is [check] for a call that also returns a value.
func must[T any](value T, err error) T {
	check(err)
	return value
}
