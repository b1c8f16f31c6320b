package backend

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/wake"
)

// ErrPending marks the fault of a read whose first fetch has yet to end.
var ErrPending = errors.New("has not answered yet")

type fetchFunc func(context.Context) (any, error)

type schedule struct {
	refresh, maxAge time.Duration
	queue           *Queue
	lane            string
}

// entry is one running read.
type entry struct {
	key entryKey
	schedule
	fetch     fetchFunc
	tenants   map[string]*tenant // Guarded by Reader.mu.
	refreshed wake.Topics[struct{}]
	first     *wake.First

	mu      sync.RWMutex
	good    Answer[any]
	failure error
}

func newEntry(key entryKey, when schedule, fetch fetchFunc, firstRead time.Duration) *entry {
	return &entry{key: key, schedule: when, fetch: fetch, tenants: map[string]*tenant{}, first: wake.NewFirst(firstRead)}
}

// asked must run under Reader.mu. Otherwise a waiter could join a read that has
// just stopped, and would never be woken.
func (e *entry) asked(asker Asker) {
	e.tenants[asker.Namespace].asked(asker)
	e.refreshed.Add(struct{}{}, asker.Waiter)
}

func (e *entry) answer(ctx context.Context) (Answer[any], error) {
	if !e.first.Wait(ctx) {
		return Answer[any]{}, fault.Down("%s %w: farscale keeps asking; if this lasts, check the backend", e.key.backend, ErrPending)
	}
	e.mu.RLock()
	defer e.mu.RUnlock()
	switch {
	case !e.good.At.IsZero() && time.Since(e.good.At) <= e.maxAge:
		return e.good, nil
	case e.failure != nil:
		return Answer[any]{}, e.failure
	default:
		return Answer[any]{}, fault.Down("%s has given no answer for over %s: check that it is up and not overloaded", e.key.backend, e.maxAge)
	}
}

func (e *entry) record(answer Answer[any], err error) {
	e.mu.Lock()
	e.failure = err
	switch {
	case err == nil:
		e.good = answer
	case fault.ClassOf(err) != fault.Unavailable:
		e.good = Answer[any]{}
	}
	e.mu.Unlock()
	e.first.Done()
	e.refreshed.NotifyAll()
}

func (r *Reader) keepFresh(e *entry) {
	// Waiters on a stopped read must ask again, or they would wait forever.
	defer e.refreshed.NotifyAll()
	for {
		started := time.Now()
		value, err := r.fetch(e)
		e.record(Answer[any]{value, started}, err)

		pause := jittered(e.refresh) - time.Since(started)
		if fault.ClassOf(err) == fault.Unavailable {
			pause = jittered(min(e.refresh, r.freshness.Failure))
		}
		select {
		case <-r.ctx.Done():
			return
		case <-time.After(pause):
		}
		if r.retire(e) {
			return
		}
	}
}

// fetch has one timeout for the wait in the queue and another for the call, so that
// a long wait does not cut the call short.
func (r *Reader) fetch(e *entry) (any, error) {
	if e.queue != nil {
		waiting, cancel := context.WithTimeout(r.ctx, r.freshness.BackendTimeout)
		leave, err := e.queue.enter(waiting, e.key.key, e.lane)
		cancel()
		if err != nil {
			err = fault.Down("%s is busy with other queries: make this namespace's fewer or cheaper, or raise limits.concurrentQueries in farscale's configuration", e.key.backend)
			r.metrics.observe(e.key.backend, r.freshness.BackendTimeout, err)
			return nil, err
		}
		defer leave()
	}
	ctx, cancel := context.WithTimeout(r.ctx, r.freshness.BackendTimeout)
	defer cancel()
	started := time.Now()
	value, err := e.fetch(ctx)
	r.metrics.observe(e.key.backend, time.Since(started), err)
	return value, err
}

// jittered spreads out reads that started together. It only lengthens, so that
// an interval is also a bound on the load.
func jittered(interval time.Duration) time.Duration {
	return interval + rand.N(interval/10+1) //nolint:gosec // Jitter needs no secrecy.
}

// tenant is a namespace that uses a read.
type tenant struct {
	mu        sync.Mutex
	lastAsked time.Time
	revoked   func() bool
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
