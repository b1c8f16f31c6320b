package engine

import (
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// A namespace may log this many lines at once, as when farscale starts, and then one a second.
const logBurst = 1000

// logLimit keeps one namespace from pushing the others' lines out of the log.
type logLimit struct {
	changes  *rate.Limiter
	dropped  atomic.Int64
	refusals rate.Sometimes
}

func newLogLimit() *logLimit {
	return &logLimit{changes: rate.NewLimiter(rate.Every(time.Second), logBurst), refusals: rate.Sometimes{Interval: time.Minute}}
}

// allow reports whether a change may be logged, and how many were dropped since the last.
func (l *logLimit) allow() (dropped int64, allowed bool) {
	if !l.changes.Allow() {
		l.dropped.Add(1)
		return 0, false
	}
	return l.dropped.Swap(0), true
}
