package main

import (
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
	slack := int64(mostSlack)
	if limit > 0 {
		slack = min(max(limit/16, leastSlack), mostSlack)
	}
	// Below the ceiling there is no need to collect early, and a short query
	// then never collects at all.
	debug.SetGCPercent(400)
	followHeap(0, slack)
}

func followHeap(live, slack int64) {
	debug.SetMemoryLimit(live + max(live/8, slack) + runtimeBytes)
	runtime.AddCleanup(new(*byte), func(slack int64) {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		followHeap(int64(sample[0].Value.Uint64()), slack)
	}, slack)
}
