// Package machine divides the cores and reads what processes cost. It compiles
// on any Unix, and works on Linux.
package machine

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
)

// Cores gives the proxy one core, and everything else the others.
type Cores struct {
	proxy  string
	others []string
}

// Divide moves this process, and all that it starts from now on, off the core
// that it keeps for [Cores.Pin].
func Divide() (Cores, error) {
	allowed, err := field("/proc/self/status", "Cpus_allowed_list")
	if err != nil {
		return Cores{}, fmt.Errorf("the benchmark needs Linux: %w", err)
	}
	all := expand(allowed)
	if len(all) < 2 {
		return Cores{}, errors.New("the benchmark needs two cores: one for the proxy, one for the rest")
	}
	c := Cores{proxy: all[len(all)-1], others: all[:len(all)-1]}
	move := exec.Command("taskset", "--all-tasks", "--cpu-list", "--pid", strings.Join(c.others, ","), strconv.Itoa(os.Getpid()))
	if output, err := move.CombinedOutput(); err != nil {
		return Cores{}, fmt.Errorf("taskset, of the package util-linux: %w\n%s", err, output)
	}
	runtime.GOMAXPROCS(len(c.others))
	return c, nil
}

// Pin returns cmd as it runs on the proxy's core. It is pinned before it
// starts, so a Go program sizes its runtime for that one core.
func (c Cores) Pin(cmd *exec.Cmd) *exec.Cmd {
	pinned := exec.Command("taskset", append([]string{"--cpu-list", c.proxy, cmd.Path}, cmd.Args[1:]...)...)
	pinned.Dir, pinned.Env = cmd.Dir, cmd.Env
	return pinned
}

// String describes the hardware and its division.
func (c Cores) String() string {
	model, err := field("/proc/cpuinfo", "model name")
	if err != nil {
		model = runtime.GOARCH
	}
	return fmt.Sprintf("%s, with 1 core for the proxy and %d for the load, the upstream and Redis", model, len(c.others))
}

// expand spells out a kernel's list of cores, such as 0-2,7.
func expand(list string) (cores []string) {
	for span := range strings.SplitSeq(list, ",") {
		var first, last int
		if n, _ := fmt.Sscanf(span, "%d-%d", &first, &last); n == 1 {
			last = first
		}
		for core := first; core <= last; core++ {
			cores = append(cores, strconv.Itoa(core))
		}
	}
	return cores
}

// field returns a value from a file of "name: value" lines.
func field(path, name string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(data)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("%s has no %s", path, name)
}
