package machine

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Process is a process id.
type Process int

// CPU returns the user and system time of all its threads, past and present.
// It reads the scheduler's own count, where /proc counts in ticks of 10 ms.
func (p Process) CPU() (time.Duration, error) {
	clock := int32(^p<<3 | 2) // what clock_getcpuclockid(3) returns
	var used unix.Timespec
	if err := unix.ClockGettime(clock, &used); err != nil {
		return 0, fmt.Errorf("the CPU clock of process %d: %w", p, err)
	}
	return time.Duration(used.Nano()), nil
}

// Resident returns its resident memory in bytes.
func (p Process) Resident() (int, error) { return p.bytes("VmRSS") }

// PeakResident returns the most resident memory since [Process.ResetPeak].
func (p Process) PeakResident() (int, error) { return p.bytes("VmHWM") }

// ResetPeak lowers the peak to the present resident memory.
func (p Process) ResetPeak() error {
	return os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", p), []byte("5"), 0)
}

func (p Process) bytes(name string) (int, error) {
	value, err := field(fmt.Sprintf("/proc/%d/status", p), name)
	if err != nil {
		return 0, err
	}
	kibibytes, err := strconv.Atoi(strings.TrimSuffix(value, " kB"))
	return kibibytes << 10, err
}
