package watch

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube/internal/account"
	"github.com/farscale/farscale/scaler/kube/internal/store"
	"github.com/farscale/farscale/scaler/wake"
)

const (
	// A page is a twentieth of what came before it, within these bounds: small pages
	// keep the peak of memory low, but each costs the API server a pass over the rest.
	smallestPage, largestPage = 250, 2500
	// A watch is renewed this many times within the freshness bound. Without that,
	// a kind with no events would look like a dead connection.
	renewalsPerBound = 4
	firstRetry       = 200 * time.Millisecond
)

// ErrLoading marks the fault of a watch that has yet to finish its first list.
var ErrLoading = errors.New("farscale is still loading")

// watcher keeps a store equal to the cluster, and knows when it is not.
//
// It stands in for an informer, which serves its cache however old that is, and
// which either holds a whole list untrimmed or streams it, as API servers on
// etcd 3.4 refuse to. Here each page is trimmed as it arrives.
type watcher struct {
	Options
	kind kinds.Kind
	// only is a field selector, or "" for every object.
	only      string
	client    cache.ListerWatcherWithContext
	store     store.Any
	first     *wake.First
	lastAsked atomic.Pointer[time.Time]

	mu      sync.RWMutex
	contact time.Time // When the store was last known to be current; zero if it must not be used.
	failure error     // Why it has not been since.
}

func newWatcher(kind kinds.Kind, client cache.ListerWatcherWithContext, into store.Any, options Options) *watcher {
	options.Log = options.Log.With("resource", kind.QualifiedResource())
	w := &watcher{Options: options, kind: kind, client: client, store: into, first: wake.NewFirst(options.Freshness.FirstRead)}
	w.asked(nil)
	return w
}

func (w *watcher) asked(waiter *wake.Waiter) {
	w.store.Await(waiter)
	w.lastAsked.Store(new(time.Now()))
}

// idleFor is zero while a stream depends on the watch.
func (w *watcher) idleFor() time.Duration {
	if w.store.Awaited() {
		return 0
	}
	return time.Since(*w.lastAsked.Load())
}

// usable returns the fault that keeps the store from being read, if any.
func (w *watcher) usable(ctx context.Context) error {
	w.first.Wait(ctx)
	contact, failure := w.state()
	switch {
	case w.fresh(contact):
		return nil
	case failure != nil:
		return failure
	case contact.IsZero():
		return fault.Down("%w %s from the API server: it will answer once it has them all", ErrLoading, w.kind.QualifiedResource())
	default:
		return fault.Down("no word of %s from the API server for over %s: %s", w.kind.QualifiedResource(), w.Freshness.Watch, w.Account.CheckConnection())
	}
}

func (w *watcher) state() (time.Time, error) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.contact, w.failure
}

// refused reports that the server calls the kind forbidden, or gone.
func (w *watcher) refused() bool {
	_, failure := w.state()
	return failure != nil && fault.ClassOf(failure) != fault.Unavailable
}

func (w *watcher) fresh(contact time.Time) bool {
	return !contact.IsZero() && time.Since(contact) <= w.Freshness.Watch
}

// report records the watch's health, and wakes streams if that changed their answer.
func (w *watcher) report(contact time.Time, failure error) {
	w.mu.Lock()
	wasFresh, previous := w.fresh(w.contact), w.failure
	w.contact, w.failure = contact, failure
	w.mu.Unlock()
	w.first.Done()

	if wasFresh != w.fresh(contact) {
		w.store.WakeAll()
	}
	switch {
	case fault.ClassOf(failure) == fault.ClassOf(previous):
	case failure != nil:
		w.Log.Warn("watch failed", "error", fault.Line(failure))
	default:
		w.Log.Info("watch recovered")
	}
}

func (w *watcher) run(ctx context.Context) {
	version, retry := "", firstRetry
	for {
		started := time.Now()
		var err error
		if contact, _ := w.state(); version == "" || !w.fresh(contact) {
			version, err = w.list(ctx)
		}
		if err == nil {
			version, err = w.follow(ctx, version)
		}
		if ctx.Err() != nil {
			return
		}
		if err != nil && !w.failed(err) {
			version = ""
		}
		// Any short round is followed by a pause, in case the server hangs up at once.
		if err == nil && time.Since(started) >= time.Second {
			retry = firstRetry
			continue
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait.Jitter(retry/2, 1)):
		}
		retry = min(2*retry, w.Freshness.Failure)
	}
}

// failed records err, and reports whether the watch can resume without a list.
func (w *watcher) failed(err error) (resumable bool) {
	failure := w.faultOf(err)
	contact, _ := w.state()
	if fault.ClassOf(failure) != fault.Unavailable {
		contact = time.Time{} // After a refusal, the cached data must not be used any more.
	}
	w.report(contact, failure)
	_, answered := errors.AsType[*apierrors.StatusError](err)
	return !answered || apierrors.IsTooManyRequests(err)
}

func (w *watcher) faultOf(err error) error {
	switch {
	case fault.ReasonOf(err) == fault.Panic:
		return err
	case apierrors.IsForbidden(err):
		return w.Account.Forbidden(w.kind.Group, w.kind.Resource, "get, list, watch")
	case apierrors.IsNotFound(err):
		return fault.Missing("the cluster does not serve %s: install its CRD", w.kind.QualifiedResource())
	default:
		return fault.Down("cannot read %s from the API server: %s: %w", w.kind.QualifiedResource(), w.Account.CheckConnection(), account.WithoutURL(err))
	}
}

// list replaces the store's contents. It asks for the latest version, since a
// list "at any version" may go back in time, and is not paged.
func (w *watcher) list(ctx context.Context) (version string, err error) {
	defer fault.Recover(&err)
	err = w.store.Replace(func(add func(metav1.Object)) error {
		for next, listed := "", int64(0); ; {
			size := min(max(smallestPage, listed/20), largestPage)
			listed += size
			page, err := w.listPage(ctx, metav1.ListOptions{FieldSelector: w.only, Limit: size, Continue: next}, add)
			if err != nil {
				return err
			}
			if version, next = page.GetResourceVersion(), page.GetContinue(); next == "" {
				return nil
			}
		}
	})
	if err != nil {
		return "", err
	}
	w.report(time.Now(), nil)
	w.store.WakeAll()
	return version, nil
}

func (w *watcher) listPage(ctx context.Context, options metav1.ListOptions, add func(metav1.Object)) (metav1.ListInterface, error) {
	ctx, cancel := context.WithTimeout(ctx, w.Freshness.BackendTimeout)
	defer cancel()
	page, err := w.client.ListWithContext(ctx, options)
	if err != nil {
		return nil, err
	}
	err = meta.EachListItem(page, func(item runtime.Object) error {
		object, err := meta.Accessor(item)
		if err == nil {
			add(object)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return meta.ListAccessor(page)
}

// follow applies events until the server ends the watch, and returns the
// version to go on from. Only an event, or a watch that ran its full time, shows that
// the store is current: the server also accepts a watch that it then refuses as too old.
func (w *watcher) follow(ctx context.Context, version string) (_ string, err error) {
	defer fault.Recover(&err)
	lease := max(time.Second, (w.Freshness.Watch / renewalsPerBound).Truncate(time.Second))
	ctx, cancel := context.WithTimeout(ctx, lease+min(lease, w.Freshness.BackendTimeout))
	defer cancel()
	started := time.Now()
	events, err := w.client.WatchWithContext(ctx, metav1.ListOptions{
		FieldSelector: w.only, ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(lease.Seconds())),
	})
	if err != nil {
		return version, err
	}
	defer events.Stop()
	opened := time.Now()

	for event := range events.ResultChan() {
		if event.Type == apiwatch.Error {
			return version, apierrors.FromObject(event.Object)
		}
		object, err := meta.Accessor(event.Object)
		if err != nil {
			return "", err
		}
		switch event.Type { //nolint:exhaustive // A bookmark only moves the version.
		case apiwatch.Added, apiwatch.Modified:
			w.store.Put(object)
		case apiwatch.Deleted:
			w.store.Remove(object)
		}
		version = object.GetResourceVersion()
		w.report(time.Now(), nil)
	}
	if ctx.Err() != nil {
		return version, errors.New("the watch went silent")
	}
	// client-go hands back an empty watch when it gives up on connecting, and ends
	// one quietly when the connection breaks. So an end proves nothing unless the
	// watch was open, and ended on time.
	if open := time.Since(opened); time.Since(started) >= lease && open > lease/2 && open < lease+time.Second {
		w.report(time.Now(), nil)
	}
	return version, nil
}
