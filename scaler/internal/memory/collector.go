// Package memory keeps the server's heap and stacks small.
package memory

import (
	"os"
	"runtime/debug"
	"sync"
)

// These are how far the heap grows between two collections, in percent. Most of it lives
// for days, so Go's default of 100 would double the memory that a pod needs.
const usualGrowth, tightGrowth = 35, 15

var collector struct {
	sync.Mutex
	tuned bool
	tight int
}

// Tune sets the collector for a server, unless GOGC does.
func Tune() {
	collector.Lock()
	defer collector.Unlock()
	collector.tuned = os.Getenv("GOGC") == ""
	setGrowth()
}

// Tighten makes a tuned collector run sooner until release is called. It is for work
// that swells the heap for a moment, which would otherwise set the process's peak.
func Tighten() (release func()) {
	addTight(1)
	return func() { addTight(-1) }
}

func addTight(users int) {
	collector.Lock()
	defer collector.Unlock()
	collector.tight += users
	setGrowth()
}

func setGrowth() {
	switch {
	case !collector.tuned:
	case collector.tight > 0:
		debug.SetGCPercent(tightGrowth)
	default:
		debug.SetGCPercent(usualGrowth)
	}
}
