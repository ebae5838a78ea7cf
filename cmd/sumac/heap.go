package main

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// runtimeBytes covers the Go runtime's stacks and tables.
	runtimeBytes = 6 << 20
	leastSlack   = 8 << 20
	mostSlack    = 64 << 20
)

// limitHeap keeps garbage to a small part of the memory limit (zero if none was
// given). The engine's budget covers what is live, but left alone the collector
// lets the heap grow to twice that. A fixed ceiling would not do: the engine
// maps its large blocks outside the heap, so the room left for the heap varies,
// and a ceiling below the live heap makes the collector run without pause. So
// the ceiling follows the live heap, and is set again after each collection.
func limitHeap(limit int64) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	slack, most := int64(mostSlack), int64(math.MaxInt64)
	if limit > 0 {
		slack, most = min(max(limit/16, leastSlack), mostSlack), limit/8
	}
	// Below the ceiling there is no need to collect early, and a short query
	// then never collects at all.
	debug.SetGCPercent(400)
	followHeap(0, slack, most)
}

// followHeap allows more garbage, up to most, as the live heap grows. Collecting a large
// plan after every few megabytes would take quadratic time.
func followHeap(live, slack, most int64) {
	debug.SetMemoryLimit(live + max(live/8, slack, min(live, most)) + runtimeBytes)
	runtime.AddCleanup(new(*byte), func(slack int64) {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		followHeap(int64(sample[0].Value.Uint64()), slack, most)
	}, slack)
}
