package fault

import (
	"log/slog"
	"runtime/debug"
)

// Recover turns a panic into an Unavailable fault in *err, so that a bug fails
// one trigger and not the process. Defer it directly.
//
// The cause goes only to the log, because it can hold another namespace's data.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		slog.Error("recovered from a panic", "cause", cause, "stack", string(debug.Stack()))
		*err = Panic.Wrap(Down("farscale failed on this trigger: report it as a bug, with farscale's log"))
	}
}
