package scaleproxy

import (
	"context"
	"sync"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/farscale/farscale/scaler/wake"
)

// waiters queues a proxy when anything that its last reconcile read has changed.
// A waiter also keeps the watches behind that data running, however long it is quiet.
type waiters struct {
	queue   workqueue.TypedRateLimitingInterface[reconcile.Request]
	stopped <-chan struct{}

	mu      sync.Mutex
	byProxy map[reconcile.Request]proxyWaiter
}

type proxyWaiter struct {
	*wake.Waiter
	removed chan struct{}
}

// Start implements source.Source. The controller calls it before the first reconcile.
func (w *waiters) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	w.queue, w.stopped, w.byProxy = queue, ctx.Done(), map[reconcile.Request]proxyWaiter{}
	return nil
}

// String names the source in the controller's log.
func (*waiters) String() string { return "targets and workloads" }

// reset returns the proxy's waiter, with no subscriptions. Only the proxy's own
// reconcile may call reset or remove, because a waiter has no lock.
func (w *waiters) reset(proxy reconcile.Request) *wake.Waiter {
	w.mu.Lock()
	defer w.mu.Unlock()
	waiter, found := w.byProxy[proxy]
	if !found {
		waiter = proxyWaiter{wake.NewWaiter(), make(chan struct{})}
		w.byProxy[proxy] = waiter
		go w.queueWhenWoken(proxy, waiter)
	}
	waiter.Reset()
	return waiter.Waiter
}

func (w *waiters) remove(proxy reconcile.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if waiter, found := w.byProxy[proxy]; found {
		waiter.Reset()
		close(waiter.removed)
		delete(w.byProxy, proxy)
	}
}

func (w *waiters) queueWhenWoken(proxy reconcile.Request, waiter proxyWaiter) {
	for {
		select {
		case <-waiter.Woken():
			w.queue.Add(proxy)
		case <-waiter.removed:
			return
		case <-w.stopped:
			return
		}
	}
}
