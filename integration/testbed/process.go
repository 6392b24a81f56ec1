package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// Process is a server that the test started, and that ends with the test.
type Process struct {
	Cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

// Start runs cmd with its output in a log, and waits until it listens on address.
func Start(t T, cmd *exec.Cmd, address string) *Process {
	t.Helper()
	p := &Process{Cmd: cmd, logPath: filepath.Join(t.TempDir(), "log"), exited: make(chan struct{})}
	log, err := os.OpenFile(p.logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		t.Fatalf("%v", err)
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v", err)
	}
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(p.Kill)
	Eventually(t, time.Minute, cmd.Path+" listens", func() bool { return p.Exited(0) || Listening(address) })
	if p.Exited(0) {
		t.Fatalf("%s ended at once:\n%s", cmd.Path, p.Log())
	}
	return p
}

// Log returns all that the process has printed.
func (p *Process) Log() string {
	data, _ := os.ReadFile(p.logPath)
	return string(data)
}

// Exited reports whether the process ends within patience.
func (p *Process) Exited(patience time.Duration) bool {
	select {
	case <-p.exited:
		return true
	case <-time.After(patience + time.Millisecond):
		return false
	}
}

// Kill ends the process without warning, and waits for it.
func (p *Process) Kill() {
	_ = p.Cmd.Process.Kill()
	<-p.exited
}

// Terminate asks the process to shut down.
func (p *Process) Terminate() { _ = p.Cmd.Process.Signal(syscall.SIGTERM) }

// Freeze stops the process where it is, with its sockets open.
func (p *Process) Freeze() { _ = p.Cmd.Process.Signal(syscall.SIGSTOP) }

// Thaw lets a frozen process go on.
func (p *Process) Thaw() { _ = p.Cmd.Process.Signal(syscall.SIGCONT) }
