// Package wake tells a push stream when the data behind its last reading has
// changed, so that no stream needs a ticker.
//
// Each piece of data has a topic. The data's owner adds a Waiter to the topic before
// it reads the data, and notifies the topic after it changes the data.
package wake

import (
	"hash/maphash"
	"sync"
)

// Waiter collects the topics that one reading depended on. It belongs to one
// goroutine at a time. A poll does not wait for changes, so it passes nil.
type Waiter struct {
	woken         chan struct{}
	notify        func()
	subscriptions []subscription
}

type subscription struct {
	table *table
	topic uint64
}

// NewWaiter returns a Waiter with no topics.
func NewWaiter() *Waiter {
	return &Waiter{woken: make(chan struct{}, 1)}
}

// NewWaiterFunc returns a Waiter that calls notify, and so needs no goroutine to wait
// on Woken. notify must not block, nor use any topic.
func NewWaiterFunc(notify func()) *Waiter { return &Waiter{notify: notify} }

// Woken receives once after any number of notifications.
func (w *Waiter) Woken() <-chan struct{} { return w.woken }

// Reset unsubscribes from every topic, and drops a pending notification.
func (w *Waiter) Reset() {
	for _, s := range w.subscriptions {
		s.table.remove(s.topic, w)
	}
	clear(w.subscriptions)
	w.subscriptions = w.subscriptions[:0]
	select {
	case <-w.woken:
	default:
	}
}

// Topics is a set of waiters by key. The zero value is ready to use.
type Topics[K comparable] struct{ table table }

// table keeps only the hash of a key, which is smaller. At worst, a collision causes a needless reading.
type table struct {
	mu      sync.Mutex
	waiters map[uint64]subscribers
}

var seed = maphash.MakeSeed()

// subscribers holds one topic's waiters. Most topics have one, which needs no map.
type subscribers struct {
	one    *Waiter
	others map[*Waiter]struct{}
}

// Add wakes w when key is notified, until w is reset.
func (t *Topics[K]) Add(key K, w *Waiter) {
	if w != nil {
		t.table.add(maphash.Comparable(seed, key), w)
	}
}

func (t *table) add(topic uint64, w *Waiter) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.waiters[topic]
	switch _, added := s.others[w]; {
	case added || s.one == w:
		return
	case s.one == nil:
		s.one = w
	case s.others == nil:
		s.others = map[*Waiter]struct{}{w: {}}
	default:
		s.others[w] = struct{}{}
	}
	if t.waiters == nil {
		t.waiters = map[uint64]subscribers{}
	}
	t.waiters[topic] = s
	w.subscriptions = append(w.subscriptions, subscription{t, topic})
}

func (t *table) remove(topic uint64, w *Waiter) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.waiters[topic]
	if delete(s.others, w); s.one == w {
		s.one = nil
	}
	if t.waiters[topic] = s; s.one == nil && len(s.others) == 0 {
		delete(t.waiters, topic)
	}
	if len(t.waiters) == 0 {
		t.waiters = nil // A map never gives its memory back.
	}
}

// Notify wakes the waiters on key, without blocking.
func (t *Topics[K]) Notify(key K) {
	t.table.mu.Lock()
	defer t.table.mu.Unlock()
	t.table.waiters[maphash.Comparable(seed, key)].wake()
}

// NotifyAll wakes the waiters on every key, without blocking.
func (t *Topics[K]) NotifyAll() {
	t.table.mu.Lock()
	defer t.table.mu.Unlock()
	for _, s := range t.table.waiters {
		s.wake()
	}
}

// Awaited reports whether any topic has a waiter. Data that has one is still in use.
func (t *Topics[K]) Awaited() bool {
	t.table.mu.Lock()
	defer t.table.mu.Unlock()
	return len(t.table.waiters) > 0
}

func (s subscribers) wake() {
	if s.one != nil {
		s.one.wake()
	}
	for w := range s.others {
		w.wake()
	}
}

func (w *Waiter) wake() {
	if w.notify != nil {
		w.notify()
		return
	}
	select {
	case w.woken <- struct{}{}:
	default:
	}
}
