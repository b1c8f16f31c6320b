package backend

import (
	"sync"
	"time"

	"github.com/farscale/farscale/scaler/internal/budget"
)

// tenant is a namespace that uses a read.
type tenant struct {
	namespace string
	budget    *budget.Ledger

	mu        sync.Mutex
	lastAsked time.Time
	revoked   func() bool
	charged   int
	refusal   error // Of the latest charge.
}

func (t *tenant) asked(asker Asker) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lastAsked, t.revoked = time.Now(), asker.Revoked
}

func (t *tenant) idleFor() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Since(t.lastAsked)
}

func (t *tenant) isRevoked() bool {
	t.mu.Lock()
	revoked := t.revoked
	t.mu.Unlock()
	return revoked != nil && revoked()
}

// charge sets what the namespace pays for the read. If it has no room, it pays what it did.
func (t *tenant) charge(bytes int) error {
	t.release(bytes)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.refusal = t.budget.Charge(t.namespace, int64(bytes-t.charged)); t.refusal == nil {
		t.charged = bytes
	}
	return t.refusal
}

// release gives back what the namespace pays above keep.
func (t *tenant) release(keep int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.charged > keep {
		t.budget.Release(t.namespace, int64(t.charged-keep))
		t.charged = keep
	}
}

func (t *tenant) overBudget() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.refusal
}
