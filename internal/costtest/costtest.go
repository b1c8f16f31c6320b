// Package costtest measures the work that untrusted input causes. It counts the
// whole process's memory, so the tests that use it must not run in parallel.
package costtest

import (
	"runtime"
	"testing"
	"time"
)

// hang is far beyond any work that is in proportion to a test's input, on the busiest machine.
const hang = 10 * time.Second

// Allocated returns the bytes that work allocates.
func Allocated(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc) //nolint:gosec // No test allocates exabytes.
}

// Within fails the test if work allocates more than limit bytes. If work hangs, it
// ends the process, which is the only way to stop it.
func Within(tb testing.TB, limit int, work func()) {
	tb.Helper()
	defer time.AfterFunc(hang, func() { panic(tb.Name() + " hangs") }).Stop()
	if bytes := Allocated(work); bytes > limit {
		tb.Errorf("%d bytes were allocated, want at most %d", bytes, limit)
	}
}

// Linear fails the test unless ten times the size allocates at most fifteen times
// as much. prepare returns the work for a size.
func Linear(tb testing.TB, size int, prepare func(size int) (work func())) {
	tb.Helper()
	prepare(size)() // Whatever is done only once must not count.
	if small, large := Allocated(prepare(size)), Allocated(prepare(10*size)); large > 15*small {
		tb.Errorf("a size of %d allocates %d bytes, and ten times that %d", size, small, large)
	}
}

// Kept returns the bytes by which work grows the live heap.
func Kept(work func()) float64 {
	before := LiveHeap()
	work()
	return float64(LiveHeap() - before)
}

// LiveHeap returns the bytes that are still in use.
func LiveHeap() int {
	runtime.GC()
	runtime.GC() // The second empties every sync.Pool.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc) //nolint:gosec // No test keeps exabytes.
}
