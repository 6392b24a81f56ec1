package caddymodule

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

func TestOnlyASmallHeapGetsHeadroom(t *testing.T) {
	t.Setenv("GOGC", "")
	relaxCollector()
	percent := func() uint64 {
		runtime.GC()
		sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	large := make([]byte, headroom)
	testbed.Eventually(t, 10*time.Second, "a large heap is collected as usual", func() bool { return percent() == defaultPercent })
	runtime.KeepAlive(large)
	testbed.Eventually(t, 10*time.Second, "a small heap is collected less often", func() bool { return percent() > defaultPercent })
}
