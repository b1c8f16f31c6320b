package wake

import (
	"context"
	"sync"
	"time"
)

// First lets callers wait for a read's first result or error. They all share one
// deadline, so a backend that hangs delays KEDA once, and not at every poll.
type First struct {
	deadline time.Time
	done     chan struct{}
	once     sync.Once
}

// NewFirst returns a First whose deadline is timeout from now.
func NewFirst(timeout time.Duration) *First {
	return &First{deadline: time.Now().Add(timeout), done: make(chan struct{})}
}

// Done ends the wait for every caller. Later calls do nothing.
func (f *First) Done() { f.once.Do(func() { close(f.done) }) }

// Wait blocks until Done is called, the deadline passes or ctx ends. It reports whether Done was called.
func (f *First) Wait(ctx context.Context) bool {
	select {
	case <-f.done:
		return true
	default:
	}
	select {
	case <-f.done:
		return true
	case <-time.After(time.Until(f.deadline)):
	case <-ctx.Done():
	}
	return false
}
