package main

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// paceCollector lets a second's garbage gather before it is collected, within bounds. Go's own pace spends a sixth
// of a busy store's time on collecting, and a higher GOGC would have a quiet store or one long transfer hold the memory too.
func paceCollector() {
	const (
		looksASecond           = 5
		smallHeap, mostGarbage = 4 << 20, 256 << 20
		usual, highest         = 100, 800
	)
	if os.Getenv("GOGC") != "" {
		return
	}
	heap := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	var allocated, percent uint64 = 0, usual
	for range time.Tick(time.Second / looksASecond) {
		metrics.Read(heap)
		garbage := min((heap[0].Value.Uint64()-allocated)*looksASecond, mostGarbage)
		allocated = heap[0].Value.Uint64()
		wanted := min(max(100*garbage/max(heap[1].Value.Uint64(), smallHeap), usual), highest)
		// It comes down slowly, so that one lull does not set off a collection.
		if wanted = max(wanted, percent*9/10); wanted != percent {
			percent = wanted
			debug.SetGCPercent(int(percent))
		}
	}
}
