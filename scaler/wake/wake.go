// Package wake tells a push stream when the data behind its last reading has
// changed, so that no stream needs a ticker.
//
// Each piece of data has a topic. The data's owner adds a Waiter to the topic before
// it reads the data, and notifies the topic after it changes the data.
package wake

import "sync"

// Waiter collects the topics that one reading depended on. It belongs to one
// goroutine. A poll does not wait for changes, so it passes nil.
type Waiter struct {
	woken       chan struct{}
	unsubscribe []func()
}

// NewWaiter returns a Waiter with no topics.
func NewWaiter() *Waiter {
	return &Waiter{woken: make(chan struct{}, 1)}
}

// Woken receives once after any number of notifications.
func (w *Waiter) Woken() <-chan struct{} { return w.woken }

// Reset unsubscribes from every topic, and drops a pending notification.
func (w *Waiter) Reset() {
	for _, unsubscribe := range w.unsubscribe {
		unsubscribe()
	}
	w.unsubscribe = nil
	select {
	case <-w.woken:
	default:
	}
}

// Topics is a set of waiters by key. The zero value is ready to use.
type Topics[K comparable] struct {
	mu      sync.Mutex
	waiters map[K]subscribers
}

// subscribers holds one topic's waiters. Most topics have one, which needs no map.
type subscribers struct {
	one    *Waiter
	others map[*Waiter]struct{}
}

// Add wakes w when key is notified, until w is reset.
func (t *Topics[K]) Add(key K, w *Waiter) {
	if w == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.waiters[key]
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
		t.waiters = map[K]subscribers{}
	}
	t.waiters[key] = s
	w.unsubscribe = append(w.unsubscribe, func() { t.remove(key, w) })
}

func (t *Topics[K]) remove(key K, w *Waiter) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.waiters[key]
	if delete(s.others, w); s.one == w {
		s.one = nil
	}
	if t.waiters[key] = s; s.one == nil && len(s.others) == 0 {
		delete(t.waiters, key)
	}
	if len(t.waiters) == 0 {
		t.waiters = nil // A map never gives its memory back.
	}
}

// Notify wakes the waiters on key, without blocking.
func (t *Topics[K]) Notify(key K) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.waiters[key].wake()
}

// NotifyAll wakes the waiters on every key, without blocking.
func (t *Topics[K]) NotifyAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.waiters {
		s.wake()
	}
}

// Awaited reports whether any topic has a waiter. Data that has one is still in use.
func (t *Topics[K]) Awaited() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.waiters) > 0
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
	select {
	case w.woken <- struct{}{}:
	default:
	}
}
