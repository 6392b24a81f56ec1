package caddymodule

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// headroom is the garbage that may gather between collections. Go allows as
// much as is in use, which for a gateway is so little that under load it would
// collect several times a second.
const headroom = 32 << 20

// relaxCollector holds for the whole process. It changes nothing for a heap
// that is larger than the headroom, and GOGC and GOMEMLIMIT both overrule it.
var relaxCollector = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		pace(defaultPercent)
	}
})

const defaultPercent = 100

// pace sets the collector's percentage, and comes back after the next collection.
func pace(current int) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(samples)
	var inUse uint64
	for _, s := range samples {
		inUse += s.Value.Uint64()
	}
	percent := percentFor(inUse)
	if percent != current { // a change stops the world
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*byte), pace, percent)
}

// percentFor moves in steps, so that a steady heap keeps its percentage.
func percentFor(inUse uint64) int {
	const step, most = 25, 400
	return int(min(max(headroom*100/max(inUse, 1)/step*step, defaultPercent), most))
}
