package store

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/wake"
)

// Each method here signs the waiter, which may be nil, up for changes of what it returns.
// A list also returns the fault of any object that belongs in it and did not decode.

// look locks the store for reading. The waiter signs up first, so that it misses no change.
func (s *Store[R]) look(waiter *wake.Waiter, at topic) {
	s.changes.Add(at, waiter)
	s.mu.RLock()
}

// Get returns one record, or NotFound.
func (s *Store[R]) Get(waiter *wake.Waiter, namespace, name string) (R, error) {
	s.look(waiter, topic{scopeObject, namespace, name})
	defer s.mu.RUnlock()
	record, found := s.get(namespace, name)
	if found {
		return record, nil
	}
	if object, broken := s.broken[types.NamespacedName{Namespace: namespace, Name: name}]; broken {
		return record, object.err
	}
	if namespace == "" {
		return record, fault.Missing("%s %s does not exist: create it, or correct the name", s.kind.Kind, fault.Quote(name))
	}
	return record, fault.Missing("%s %s does not exist in namespace %s: create it, or correct the name", s.kind.Kind, fault.Quote(name), namespace)
}

// All returns every record.
func (s *Store[R]) All(waiter *wake.Waiter) ([]R, error) {
	s.look(waiter, topic{scope: scopeKind})
	defer s.mu.RUnlock()
	records := make([]R, 0, s.count)
	for _, p := range s.namespaces {
		records = slices.AppendSeq(records, maps.Values(p.byName))
	}
	return records, s.firstUnreadable(func(Keys) bool { return true })
}

// Select returns a namespace's records that match selector. It tests the
// namespace's distinct label sets, and again only once those have changed.
func (s *Store[R]) Select(waiter *wake.Waiter, namespace string, selector labels.Selector) ([]R, error) {
	s.look(waiter, topic{scopeNamespace, namespace, ""})
	defer s.mu.RUnlock()
	var records []R
	if p := s.namespaces[namespace]; p != nil {
		for _, set := range remember(p.selections, selector.String(), func() []labels.Labels {
			return slices.Clone(slices.DeleteFunc(slices.Collect(maps.Keys(p.byLabels)), func(set labels.Labels) bool { return !selector.Matches(set) }))
		}) {
			records = append(records, p.byLabels[set]...)
		}
	}
	return records, s.firstUnreadable(func(m Keys) bool { return m.Namespace == namespace && selector.Matches(m.Labels) })
}

// OwnedBy returns the records that name owner in an owner reference.
func (s *Store[R]) OwnedBy(waiter *wake.Waiter, namespace string, owner types.UID) ([]R, error) {
	s.look(waiter, topic{scopeOwner, namespace, string(owner)})
	defer s.mu.RUnlock()
	return slices.Clone(s.in(namespace).byOwner[owner]),
		s.firstUnreadable(func(m Keys) bool {
			return m.Namespace == namespace && slices.ContainsFunc(m.Owners, func(o Owner) bool { return o.UID == owner })
		})
}

// OwnerKinds returns the kinds that own any of a namespace's records.
func (s *Store[R]) OwnerKinds(waiter *wake.Waiter, namespace string) []schema.GroupKind {
	s.look(waiter, topic{scopeOwnerKinds, namespace, ""})
	defer s.mu.RUnlock()
	return s.ownerKindsIn(namespace)
}

// SizeOf returns the number of a namespace's records.
func (s *Store[R]) SizeOf(namespace string) int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.in(namespace).byName)
}
