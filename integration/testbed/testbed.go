// Package testbed starts real parts on loopback for tests and the benchmark:
// the mcpgate binary, redis-server in each of its modes, and scripted upstreams.
package testbed

import (
	"net"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"time"
)

// T is the part of [testing.TB] that a testbed needs, so that a program
// outside "go test" can own one too.
type T interface {
	Helper()
	Cleanup(func())
	TempDir() string
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
}

// Program returns the path of an outside program. Without it the test is
// skipped, naming the package to install; under CI=true it fails instead.
func Program(t T, name, install string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name+" is not on PATH; install "+install)
	}
	return path
}

// Missing skips the test for want of something outside, or fails it under CI=true.
func Missing(t T, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s", reason)
	}
	t.Skipf("%s", reason)
}

// Eventually fails the test unless holds becomes true within patience.
func Eventually(t T, patience time.Duration, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("not within %v: %s", patience, what)
		}
	}
}

// ports hands out ports below the range that the kernel gives to outgoing
// connections, which could otherwise take one before its server binds it.
// Each process starts in its own block, since packages are tested side by side.
var ports = struct {
	sync.Mutex
	next int
}{next: os.Getpid() % 40 * 500}

// FreeAddress returns a loopback host:port that nothing listens on.
func FreeAddress(t T) string {
	t.Helper()
	const first, span = 12000, 20000
	ports.Lock()
	defer ports.Unlock()
	for range span {
		ports.next++
		address := net.JoinHostPort("127.0.0.1", strconv.Itoa(first+ports.next%span))
		if listener, err := net.Listen("tcp", address); err == nil {
			_ = listener.Close()
			return address
		}
	}
	t.Fatalf("no free port on loopback")
	return ""
}

// Port returns the port of a host:port.
func Port(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

// Listening reports whether a connection to address is accepted.
func Listening(address string) bool {
	conn, err := net.DialTimeout("tcp", address, time.Second)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

// WriteFile writes a file that the test needs, and returns its path.
func WriteFile(t T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatalf("%v", err)
	}
	return path
}
