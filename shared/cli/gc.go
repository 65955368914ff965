package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// headroom is garbage that may gather before a collection. A run's live heap is often a few megabytes
// while batches stream through it, and Go would then collect hundreds of times a second.
const headroom = 16 << 20

// tuneCollector gives the heap its headroom, unless the user has tuned the collector.
// A large heap still only doubles between collections.
func tuneCollector() {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	const leastHeap = 4 << 20 // at 100 percent; the runtime scales it with the setting
	debug.SetGCPercent(100 * headroom / leastHeap)
	afterEachCollection(func(live uint64) {
		debug.SetGCPercent(int(max(100, 100*headroom/max(live, leastHeap))))
	})
}

func afterEachCollection(do func(liveBytes uint64)) {
	runtime.AddCleanup(new(*byte), func(struct{}) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		do(live[0].Value.Uint64())
		afterEachCollection(do)
	}, struct{}{})
}
