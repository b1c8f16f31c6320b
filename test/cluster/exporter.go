package cluster

import (
	"fmt"
	"math"
	"net/http"
	"sync/atomic"
	"testing"
)

// Exporter is a target whose scrapes a test can make fail.
type Exporter struct {
	// allowed is how many more scrapes succeed. Below zero, it counts those that failed.
	allowed atomic.Int64
}

// Export is Serve for a test that decides when scrapes succeed. At first they all do.
func (p *Prometheus) Export(t testing.TB, target Target, exposition func() string) *Exporter {
	t.Helper()
	e := &Exporter{}
	e.Resume()
	target.mayFail = true
	p.Serve(t, target, func() string {
		if e.allowed.Add(-1) < 0 {
			panic(http.ErrAbortHandler) // This closes the connection with no answer.
		}
		return exposition()
	})
	return e
}

// FailAfter lets that many more scrapes succeed, and fails the rest.
func (e *Exporter) FailAfter(scrapes int) { e.allowed.Store(int64(scrapes)) }

// Resume lets every scrape succeed.
func (e *Exporter) Resume() { e.allowed.Store(math.MaxInt64) }

// WaitForFailure returns once Prometheus has stored a failed scrape since FailAfter.
func (e *Exporter) WaitForFailure(t testing.TB) {
	t.Helper()
	Eventually(t, func() error {
		// A scrape is stored before the next one starts, and may have been tried twice.
		if failed := -e.allowed.Load(); failed < 3 {
			return fmt.Errorf("only %d requests have failed", max(failed, 0))
		}
		return nil
	})
}
