// Package watch keeps stores equal to a running cluster, and knows when they are not.
package watch

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apifields "k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube/internal/account"
	"github.com/farscale/farscale/scaler/kube/internal/store"
	"github.com/farscale/farscale/scaler/wake"
)

// Options are what all the watches of a cluster share.
type Options struct {
	Account   account.Account
	Freshness config.Freshness
	Log       *slog.Logger
}

// Set watches a kind from the first time that it is asked for, until it has not been for a while.
type Set struct {
	Options
	ctx      context.Context //nolint:containedctx // Watches outlive the calls that start them.
	cluster  *rest.Config
	http     *http.Client
	maxKinds int

	mu       sync.RWMutex
	watchers map[key]*watcher
}

type key struct {
	resource schema.GroupVersionResource
	name     string
	shape    store.ShapeKey
}

// NewSet returns a set that watches at most maxKinds kinds, until ctx ends.
func NewSet(ctx context.Context, cluster *rest.Config, client *http.Client, maxKinds int, options Options) *Set {
	return &Set{Options: options, ctx: ctx, cluster: cluster, http: client, maxKinds: maxKinds, watchers: map[key]*watcher{}}
}

// Store returns the store of a kind, or the fault that keeps it from being read.
// With a name, it holds only the objects of that name.
func (s *Set) Store(ctx context.Context, waiter *wake.Waiter, kind kinds.Kind, name string, shape store.AnyShape) (store.Any, error) {
	k := key{kind.GroupVersionResource(), name, shape.Key()}
	s.mu.RLock()
	w := s.watchers[k]
	if w != nil {
		w.asked(waiter)
	}
	s.mu.RUnlock()
	if w == nil {
		var err error
		if w, err = s.start(k, kind, shape, waiter); err != nil {
			return nil, err
		}
	}
	return w.store, w.usable(ctx)
}

func (s *Set) start(k key, kind kinds.Kind, shape store.AnyShape, waiter *wake.Waiter) (*watcher, error) {
	if kind.GroupKind == kinds.Secrets.GroupKind {
		return nil, fault.Invalid("farscale never reads Secrets: name another object")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.watchers[k]
	if w == nil {
		if watched := s.watchedKinds(); k.name == "" && len(watched) >= s.maxKinds && !watched[kind.GroupKind] {
			return nil, fault.OverLimit("farscale already watches %d kinds, and %s would be one more: raise limits.watchedKinds in its configuration",
				len(watched), kind.QualifiedResource())
		}
		client, err := newResourceClient(s.cluster, s.http, kind, shape.Typed())
		if err != nil {
			return nil, err
		}
		w = newWatcher(kind, client, shape.NewStore(kind), s.Options)
		if k.name != "" {
			w.only = apifields.OneTermEqualSelector(metav1.ObjectNameField, k.name).String()
		}
		s.watchers[k] = w
		go s.runUntilIdle(k, w)
	}
	w.asked(waiter)
	return w, nil
}

// watchedKinds leaves out what the server refuses. Otherwise one tenant could fill
// the limit by naming kinds that farscale may not even read. It leaves out watches
// by name too, which hold one CRD each.
func (s *Set) watchedKinds() map[schema.GroupKind]bool {
	watched := map[schema.GroupKind]bool{}
	for _, w := range s.watchers {
		if w.only == "" && !w.refused() {
			watched[w.kind.GroupKind] = true
		}
	}
	return watched
}

func (s *Set) runUntilIdle(k key, w *watcher) {
	ctx, stop := context.WithCancel(s.ctx)
	defer stop()
	go w.run(ctx)
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(s.Freshness.Idle - w.idleFor()):
		}
		s.mu.Lock()
		idle := w.idleFor() >= s.Freshness.Idle
		if idle {
			delete(s.watchers, k)
		}
		s.mu.Unlock()
		if idle {
			return
		}
	}
}
