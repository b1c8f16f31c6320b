package store

import (
	"sync"

	"github.com/farscale/farscale/scaler/internal/kinds"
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
func Memo[R Record, V any](s *Store[R], waiter *wake.Waiter, key string, derive func() V) V {
	return remember(s.currentMemos(waiter), key, derive)
}

func (s *Store[R]) currentMemos(waiter *wake.Waiter) *memos {
	s.look(waiter, topic{scope: scopeKind})
	defer s.mu.RUnlock()
	return s.memos
}

// Derive returns a store of other records, made from the metadata of those in from.
// An object that did not decode has its metadata too. The store is made again after each change of from.
func Derive[R Record](from Any, waiter *wake.Waiter, kind kinds.Kind, record func(Meta) R) *Store[R] {
	current, metas := from.metas(waiter)
	return remember(current, "derived store", func() *Store[R] {
		derived := New[R](kind, nil)
		for _, m := range metas() {
			derived.add(nil, record(*m), nil)
		}
		return derived
	})
}

func (s *Store[R]) metas(waiter *wake.Waiter) (*memos, func() []*Meta) {
	return s.currentMemos(waiter), func() (metas []*Meta) {
		s.mu.RLock()
		defer s.mu.RUnlock()
		for _, p := range s.namespaces {
			for _, record := range p.byName {
				metas = append(metas, record.meta())
			}
		}
		for _, object := range s.broken {
			metas = append(metas, &object.Meta)
		}
		return metas
	}
}
