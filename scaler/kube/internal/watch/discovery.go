package watch

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/discovery"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube/internal/account"
	"github.com/farscale/farscale/scaler/kube/internal/overload"
)

const discoveryRefresh = time.Minute

// Discovery follows the kinds that the API server serves.
type Discovery struct {
	Options
	Client *discovery.DiscoveryClient
	Reads  *backend.Reader

	// fetching keeps an older answer from overwriting a newer one.
	fetching sync.Mutex
	latest   atomic.Pointer[kinds.Catalog]
}

// Find looks in a catalog that is refreshed once a minute. While a trigger fails
// for lack of a kind, it is refreshed after each freshness.failure. An optional
// kind, which most clusters never install, does not cause that.
func (d *Discovery) Find(ctx context.Context, asker backend.Asker, name kinds.Name, optional bool) (kinds.Kind, error) {
	installed := func() bool {
		latest := d.latest.Load()
		return latest != nil && len(latest.Lookup(name)) > 0
	}
	// Kinds change too seldom to wake every stream for each refresh.
	err := d.refresh(ctx, backend.Asker{Namespace: asker.Namespace}, "kinds", discoveryRefresh)
	switch {
	case err == nil && installed():
	case optional:
		err = d.refresh(ctx, backend.Asker{Namespace: asker.Namespace, Waiter: asker.Waiter}, "kinds", discoveryRefresh)
	default:
		err = d.refresh(ctx, backend.Asker{Namespace: asker.Namespace, Waiter: asker.Waiter, Revoked: installed}, "missing kinds", d.Freshness.Failure)
	}
	if err != nil {
		return kinds.Kind{}, err
	}
	return d.latest.Load().Find(name)
}

func (d *Discovery) refresh(ctx context.Context, asker backend.Asker, key string, interval time.Duration) error {
	_, err := backend.Get(ctx, d.Reads, asker, backend.Read[struct{}]{
		Backend: "discovery", Key: key, Refresh: interval, Fetch: d.fetch,
		MaxAge: math.MaxInt64, // The watch on a kind is what notices an outage.
	})
	return err
}

func (d *Discovery) fetch(ctx context.Context) (struct{}, error) {
	d.fetching.Lock()
	defer d.fetching.Unlock()
	found, err := kinds.Discover(ctx, d.Client)
	if err != nil {
		return struct{}{}, overload.Mark(fault.Down("cannot ask the API server for its kinds: %s: %w", d.Account.CheckConnection(), account.WithoutURL(err)), err)
	}
	d.latest.Store(kinds.NewCatalog(found))
	return struct{}{}, nil
}
