package store

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/wake"
)

// Any is a Store of any record type, as a watch or a snapshot writes to it.
type Any interface {
	Put(metav1.Object)
	Remove(metav1.Object)
	// Replace swaps in all that list adds, or nothing if list fails.
	Replace(list func(add func(metav1.Object)) error) error
	// With returns a copy that also has objects. One that exists is replaced only if replaces says so.
	With(objects []*unstructured.Unstructured, replaces func(*unstructured.Unstructured) bool) Any
	// Unreadable returns the fault of some object that did not decode, or nil.
	Unreadable() error
	Size() int

	// Await signs waiter up for WakeAll, and Awaited reports whether anyone is signed up for anything.
	Await(waiter *wake.Waiter)
	Awaited() bool
	WakeAll()

	metas(waiter *wake.Waiter) (*memos, func() []*Meta)
}

// topic is what a reading looked at: one object, one owner's children, a
// namespace or, with no field set but scope, the whole kind.
type topic struct {
	scope          scope
	namespace, key string
}

type scope uint8

const (
	scopeHealth scope = iota // Only WakeAll notifies it.
	scopeKind
	scopeNamespace
	scopeOwnerKinds
	scopeOwner
	scopeObject
)

// Store holds the records of one kind.
type Store[R Record] struct {
	kind    kinds.Kind
	shape   *Shape[R]
	changes wake.Topics[topic]

	mu sync.RWMutex
	contents[R]
	memos *memos
}

// New returns an empty store.
func New[R Record](kind kinds.Kind, shape *Shape[R]) *Store[R] {
	return &Store[R]{kind: kind, shape: shape, contents: newContents[R](), memos: &memos{}}
}

// Await implements Any.
func (s *Store[R]) Await(waiter *wake.Waiter) { s.changes.Add(topic{scope: scopeHealth}, waiter) }

// Awaited implements Any.
func (s *Store[R]) Awaited() bool { return s.changes.Awaited() }

// WakeAll implements Any.
func (s *Store[R]) WakeAll() { s.changes.NotifyAll() }

// Size implements Any.
func (s *Store[R]) Size() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.count
}

// Unreadable implements Any.
func (s *Store[R]) Unreadable() error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.firstUnreadable(func(*Meta) bool { return true })
}

// trim returns the stored record itself when nothing that we keep has changed. So a
// node's heartbeat wakes nobody, and a relist does not double the heap.
func (s *Store[R]) trim(object metav1.Object) (record R, changed bool, err error) {
	record, err = s.shape.trim(object)
	if err != nil {
		return record, true, fmt.Errorf("%s %s cannot be read: %w", s.kind.Kind, fault.Quote(object.GetName()), err)
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if stored, found := s.get(object.GetNamespace(), object.GetName()); found && reflect.DeepEqual(stored, record) {
		return stored, false, nil
	}
	return record, true, nil
}

// Put implements Any.
func (s *Store[R]) Put(object metav1.Object) {
	if record, changed, err := s.trim(object); changed {
		s.change(object, func() { s.add(object, record, err) })
	}
}

// Remove implements Any.
func (s *Store[R]) Remove(object metav1.Object) { s.change(object, func() {}) }

// change drops an object's record, lets insert add another, and wakes whoever
// read either.
func (s *Store[R]) change(object metav1.Object, insert func()) {
	namespace, name := object.GetNamespace(), object.GetName()
	touched := []topic{{scope: scopeKind}, {scopeNamespace, namespace, ""}, {scopeObject, namespace, name}}
	touchOwners := func() {
		for _, owner := range s.ownersOf(namespace, name) {
			touched = append(touched, topic{scopeOwner, namespace, string(owner.UID)})
		}
	}

	s.mu.Lock()
	kindsBefore := s.ownerKindsIn(namespace)
	touchOwners()
	s.drop(namespace, name)
	insert()
	touchOwners()
	if !slices.Equal(kindsBefore, s.ownerKindsIn(namespace)) {
		touched = append(touched, topic{scopeOwnerKinds, namespace, ""})
	}
	s.memos = &memos{}
	s.mu.Unlock()

	for _, t := range touched {
		s.changes.Notify(t)
	}
}

// Replace implements Any.
func (s *Store[R]) Replace(list func(add func(metav1.Object)) error) error {
	next := newContents[R]()
	err := list(func(object metav1.Object) {
		record, _, err := s.trim(object)
		next.drop(object.GetNamespace(), object.GetName())
		next.add(object, record, err)
	})
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.contents, s.memos = next, &memos{}
	return nil
}

// With implements Any.
func (s *Store[R]) With(objects []*unstructured.Unstructured, replaces func(*unstructured.Unstructured) bool) Any {
	merged := New(s.kind, s.shape)
	s.mu.RLock()
	maps.Copy(merged.broken, s.broken)
	for _, p := range s.namespaces {
		for _, record := range p.byName {
			merged.add(nil, record, nil)
		}
	}
	s.mu.RUnlock()
	for _, object := range objects {
		if _, exists := merged.get(object.GetNamespace(), object.GetName()); !exists || replaces(object) {
			merged.Put(object)
		}
	}
	return merged
}
