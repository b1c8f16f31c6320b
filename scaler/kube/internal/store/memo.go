package store

import (
	"sync"

	"github.com/farscale/farscale/scaler/wake"
)

// maxMemos bounds what deleted triggers leave behind on a table that never changes.
const maxMemos = 10_000

// memos is what has been derived from one version of a store.
type memos struct {
	mu     sync.Mutex
	values map[string]func() any
}

func remember[V any](m *memos, key string, derive func() V) V {
	m.mu.Lock()
	value := m.values[key]
	if value == nil {
		if m.values == nil || len(m.values) >= maxMemos {
			m.values = map[string]func() any{}
		}
		value = sync.OnceValue(func() any { return derive() })
		m.values[key] = value
	}
	m.mu.Unlock()
	return value().(V) //nolint:forcetypeassert // A key belongs to one caller.
}

// Memo returns derive's result, computed once for each change of the store and each key.
func Memo[R comparable, V any](s *Store[R], waiter *wake.Waiter, key string, derive func() V) V {
	return remember(s.currentMemos(waiter), key, derive)
}

func (s *Store[R]) currentMemos(waiter *wake.Waiter) *memos {
	s.look(waiter, topic{scope: scopeKind})
	defer s.mu.RUnlock()
	return s.memos
}

// Derive returns a store of other records, with the same keys as those in s. An object
// that did not decode has one too. The store is made again after each change of s.
func Derive[R, D comparable](s *Store[R], waiter *wake.Waiter, shape *Shape[D], derive func(R) D) *Store[D] {
	return Memo(s, waiter, "derived store", func() *Store[D] {
		derived := New(s.kind, shape)
		s.mu.RLock()
		defer s.mu.RUnlock()
		for _, p := range s.namespaces {
			for _, record := range p.byName {
				derived.add(derive(record), nil)
			}
		}
		for _, object := range s.broken {
			derived.add(derive(object.record), nil)
		}
		return derived
	})
}
