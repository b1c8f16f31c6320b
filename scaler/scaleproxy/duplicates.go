package scaleproxy

import (
	"cmp"
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/farscale/farscale/scaler/scaleproxy/v1alpha1"
)

const targetIndex = "target"

// targetKey is equal for the proxies of a namespace that would write the same count.
func targetKey(proxy client.Object) string {
	spec := proxy.(*v1alpha1.ScaleProxy).Spec //nolint:forcetypeassert // Only proxies are in the manager's cache.
	return spec.TargetRef.GroupKind().String() + "/" + spec.TargetRef.Name + "/" + spec.Item
}

func (r *reconciler) withSameTarget(ctx context.Context, proxy client.Object) ([]v1alpha1.ScaleProxy, error) {
	var list v1alpha1.ScaleProxyList
	err := r.proxies.List(ctx, &list, client.InNamespace(proxy.GetNamespace()), client.MatchingFields{targetIndex: targetKey(proxy)})
	return list.Items, err
}

// requestsFor queues a proxy that changed, even a deleted one, so that its waiter is removed.
// It also queues the target's other proxies, so that the next oldest takes over.
func (r *reconciler) requestsFor(ctx context.Context, proxy client.Object) []reconcile.Request {
	others, err := r.withSameTarget(ctx, proxy)
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot list the cached proxies")
	}
	requests := []reconcile.Request{{NamespacedName: client.ObjectKeyFromObject(proxy)}}
	for i := range others {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&others[i])})
	}
	return requests
}

// checkOldest can trust the cache, because one watch delivers all proxies in the order of their creation.
func (r *reconciler) checkOldest(ctx context.Context, proxy *v1alpha1.ScaleProxy) error {
	proxies, err := r.withSameTarget(ctx, proxy)
	if err != nil {
		return err
	}
	proxies = slices.DeleteFunc(proxies, func(p v1alpha1.ScaleProxy) bool { return p.DeletionTimestamp != nil })
	if len(proxies) == 0 {
		return errConflict
	}
	if oldest := slices.MinFunc(proxies, oldestFirst); oldest.UID != proxy.UID {
		return problemf(v1alpha1.ReasonDuplicate, "the older ScaleProxy %s already scales %s: delete one of the two", oldest.Name, proxy.Spec.TargetRef)
	}
	return nil
}

// oldestFirst orders the proxies of one target. Creation times are whole seconds,
// so within one second the proxy that already has the target keeps it.
func oldestFirst(a, b v1alpha1.ScaleProxy) int {
	neverSynced := func(proxy *v1alpha1.ScaleProxy) int {
		if recordOf(proxy).ProxyUID == proxy.UID {
			return 0
		}
		return 1
	}
	return cmp.Or(
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(neverSynced(&a), neverSynced(&b)),
		cmp.Compare(a.Name, b.Name),
	)
}
