// Package budget counts the bytes that farscale keeps for each namespace, so that a
// namespace which asks for too much runs out alone.
package budget

import (
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/farscale/farscale/scaler/fault"
)

// Ledger has every namespace's bytes. A nil Ledger refuses nothing.
type Ledger struct {
	limit int64

	mu   sync.Mutex
	used map[string]int64
}

// New returns a Ledger that allows each namespace limit bytes.
func New(limit int64) *Ledger { return &Ledger{limit: limit, used: map[string]int64{}} }

// Charge adds bytes to a namespace's, or else fails with ResourceExhausted and adds nothing.
func (l *Ledger) Charge(namespace string, bytes int64) error {
	if l == nil || bytes == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if bytes > l.limit-l.used[namespace] {
		return fault.OverLimit("the triggers of namespace %s need over %s of farscale's memory: make them fewer or smaller, or raise limits.memoryPerNamespace in farscale's configuration",
			namespace, resource.NewQuantity(l.limit, resource.BinarySI))
	}
	l.used[namespace] += bytes
	return nil
}

// Release gives back bytes that were charged.
func (l *Ledger) Release(namespace string, bytes int64) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.used[namespace] -= bytes; l.used[namespace] <= 0 {
		delete(l.used, namespace)
	}
}

// Used returns a namespace's bytes.
func (l *Ledger) Used(namespace string) int64 {
	if l == nil {
		return 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.used[namespace]
}
