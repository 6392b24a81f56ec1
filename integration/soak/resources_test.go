package soak

import (
	"encoding/json"
	"fmt"
	"net/http"
	"runtime"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

// resources are what a gateway's process holds.
type resources struct {
	goroutines, descriptors int
	// heap is what is left after a collection. Resident memory is printed but
	// not compared, since Go hands freed pages back in its own time.
	heap, resident, peakResident uint64
}

func (r resources) String() string {
	return fmt.Sprintf("%d goroutines, %d descriptors, heap %.1f MiB, resident %d MiB (peak %d MiB)",
		r.goroutines, r.descriptors, float64(r.heap)/mebibyte, r.resident/mebibyte, r.peakResident/mebibyte)
}

// isBackAt leaves room for a few pooled connections, and for what is built on first use.
func (r resources) isBackAt(start resources) bool {
	return r.goroutines <= start.goroutines+5 && r.descriptors <= start.descriptors+5 && r.heap <= start.heap+8*mebibyte
}

func measure(t *testing.T, g *testbed.Gateway) resources {
	t.Helper()
	for range 2 { // a sync.Pool lasts through one collection
		askAdmin(t, g, "/debug/pprof/heap?gc=1")
	}
	var vars struct{ Memstats runtime.MemStats }
	check(t, json.Unmarshal([]byte(askAdmin(t, g, "/debug/vars")), &vars))

	r := resources{heap: vars.Memstats.HeapAlloc}
	_, err := fmt.Sscanf(goroutineProfile(t, g), "goroutine profile: total %d", &r.goroutines)
	check(t, err)

	process, err := procfs.NewProc(g.Cmd.Process.Pid)
	check(t, err)
	r.descriptors, err = process.FileDescriptorsLen()
	check(t, err)
	status, err := process.NewStatus()
	check(t, err)
	r.resident, r.peakResident = status.VmRSS, status.VmHWM
	return r
}

// awaitReturn fails the test unless the gateway, left alone, comes back to start.
func awaitReturn(t *testing.T, g *testbed.Gateway, start resources) (end resources) {
	t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(time.Second) {
		if end = measure(t, g); end.isBackAt(start) {
			break
		}
	}
	t.Logf("before: %v", start)
	t.Logf("after:  %v", end)
	if !end.isBackAt(start) {
		t.Errorf("the gateway did not return to where it began\n%s", goroutineProfile(t, g))
	}
	return end
}

func goroutineProfile(t *testing.T, g *testbed.Gateway) string {
	return askAdmin(t, g, "/debug/pprof/goroutine?debug=1")
}

func askAdmin(t *testing.T, g *testbed.Gateway, path string) string {
	t.Helper()
	response, err := http.Get("http://" + g.Admin + path)
	check(t, err)
	return testbed.ReadReply(t, response).Body
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
