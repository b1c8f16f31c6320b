// Package costtest measures what a piece of code costs, for tests of the limits on untrusted input.
package costtest

import (
	"runtime"
	"testing"
	"time"
)

// timeCap is far above any honest run, even on a busy machine. It catches a hang.
const timeCap = 10 * time.Second

// Within fails the test if run allocates over maxBytes in all, or hangs. It counts every
// goroutine's allocations, so the test must not be parallel.
func Within(tb testing.TB, maxBytes int, run func()) {
	tb.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	started := time.Now()
	run()
	took := time.Since(started)
	runtime.ReadMemStats(&after)
	if bytes := after.TotalAlloc - before.TotalAlloc; float64(bytes) > float64(maxBytes) || took > timeCap {
		tb.Errorf("allocated %d bytes in %s, want at most %d in %s", bytes, took, maxBytes, timeCap)
	}
}

// Kept returns the bytes by which run grows the live heap.
func Kept(run func()) float64 {
	before := liveHeap()
	run()
	return liveHeap() - before
}

func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // The second empties the pools.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
