package cli

import (
	"os"
	"runtime/debug"
)

// gcPercent is how far the server's heap grows between two collections. Most of it
// lives for days, so Go's default of 100 would double the memory that a pod needs.
const gcPercent = 35

// tuneCollector leaves the choice to whoever has set GOGC.
func tuneCollector() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
}
