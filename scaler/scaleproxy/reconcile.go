package scaleproxy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/scaleproxy/v1alpha1"
)

const (
	// targetTimeout leaves time to report on a kind whose webhook hangs.
	targetTimeout = 10 * time.Second
	quickRetry    = 100 * time.Millisecond
)

type reconciler struct {
	proxies client.Client
	targets *targets
	cluster kube.View
	waiters *waiters
	undone  *undone
	events  events.EventRecorder
	metrics *metrics
	// kindWorkers keeps a kind whose webhook hangs from taking every worker.
	kindWorkers map[schema.GroupKind]*semaphore.Weighted
}

// Reconcile may start from a stale proxy. That is safe, because a write to the
// target comes only after a conditional write to the proxy has succeeded.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	proxy := &v1alpha1.ScaleProxy{}
	if err := r.proxies.Get(ctx, request.NamespacedName, proxy); err != nil || proxy.DeletionTimestamp != nil {
		r.waiters.remove(request)
		r.undone.forget(request.NamespacedName)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if free, listed := r.kindWorkers[proxy.Spec.TargetRef.GroupKind()]; listed {
		if !free.TryAcquire(1) {
			return reconcile.Result{RequeueAfter: quickRetry}, nil
		}
		defer free.Release(1)
	}
	asker := backend.Asker{Namespace: proxy.Namespace, Waiter: r.waiters.reset(request)}
	err := r.reconcile(ctx, kube.Reader{View: r.cluster, Asker: asker, ProxiedKinds: r.targets.listed}, proxy)
	switch {
	case retriesSoon(err):
		return reconcile.Result{RequeueAfter: quickRetry}, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: requeueAfter(proxy.Status, time.Now())}, nil
}

func (r *reconciler) reconcile(ctx context.Context, cluster kube.Reader, proxy *v1alpha1.ScaleProxy) error {
	target, failure := r.sync(ctx, cluster, proxy)
	if retriesSoon(failure) {
		return failure
	}
	if _, hasRecord := proxy.Annotations[recordAnnotation]; hasRecord && failure != nil && asProblem(failure).losesTarget() {
		delete(proxy.Annotations, recordAnnotation)
		if err := asConflict(r.proxies.Update(ctx, proxy)); err != nil {
			return err
		}
	}
	return r.report(ctx, cluster, proxy, target, failure)
}

// sync makes the two counts equal. It returns the target if it could be read.
func (r *reconciler) sync(ctx context.Context, cluster kube.Reader, proxy *v1alpha1.ScaleProxy) (*liveTarget, error) {
	ctx, cancel := context.WithTimeout(ctx, targetTimeout)
	defer cancel()
	if err := r.checkOldest(ctx, proxy); err != nil {
		return nil, err
	}
	target, err := r.targets.read(ctx, cluster, proxy)
	if err != nil {
		return nil, err
	}
	// A write to the target is followed by a second step, which saves the record.
	next := decide(stateOf(proxy), target.state())
	if next.verb == scale {
		if err := r.scale(ctx, proxy, target, next); err != nil {
			return target, err
		}
		next = decide(stateOf(proxy), target.state())
	}
	if next.verb == idle {
		return target, nil
	}
	if err := r.save(ctx, proxy, next); err != nil {
		return target, err
	}
	if next.cause == causeEdited {
		r.undone.sawEdit(proxy)
	}
	if next.verb == adopt {
		r.metrics.adoptions.Inc()
		r.emitEvent(ctx, proxy, corev1.EventTypeNormal, "Adopted", fmt.Sprintf("Copied the count %d from %s: %s", next.replicas, target, next.cause))
	}
	return target, nil
}

func (r *reconciler) scale(ctx context.Context, proxy *v1alpha1.ScaleProxy, target *liveTarget, next step) error {
	if err := r.save(ctx, proxy, next); err != nil {
		return err
	}
	err := target.write(ctx, next.replicas)
	if errors.Is(err, errConflict) && target.item != "" {
		// The other items' proxies change the target's generation too. With the intent
		// left in place, two of their writes would pass for this one being undone.
		next.record.Intent = intent{}
		return cmp.Or(r.save(ctx, proxy, next), err)
	}
	if err != nil {
		return err
	}
	r.undone.wrote(proxy)
	r.metrics.scalings.Inc()
	r.emitEvent(ctx, proxy, corev1.EventTypeNormal, "Scaled", fmt.Sprintf("Scaled %s from %d to %d", target, target.replicas, next.replicas))
	target.replicas = next.replicas
	return nil
}

// save writes even a record that has not changed, to prove that the proxy is current.
func (r *reconciler) save(ctx context.Context, proxy *v1alpha1.ScaleProxy, next step) error {
	record, err := json.Marshal(next.record)
	if err != nil {
		return err
	}
	saved := proxy.DeepCopy()
	saved.Spec.Replicas = &next.replicas
	metav1.SetMetaDataAnnotation(&saved.ObjectMeta, recordAnnotation, string(record))
	if err := asConflict(r.proxies.Update(ctx, saved)); err != nil {
		return explainDenial(err, schema.GroupResource{Group: "farscale.dev", Resource: "scaleproxies"}, "update")
	}
	*proxy = *saved
	return nil
}

func (r *reconciler) emitEvent(ctx context.Context, proxy *v1alpha1.ScaleProxy, eventType, reason, message string) {
	log.FromContext(ctx).Info(message, "reason", reason)
	r.events.Eventf(proxy.DeepCopy(), nil, eventType, reason, "Sync", "%s", message)
}

// retriesSoon reports the errors that pass by themselves, and so are not shown in the status.
func retriesSoon(err error) bool {
	return errors.Is(err, errConflict) || errors.Is(err, backend.ErrPending)
}

func asConflict(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return errConflict
	}
	return err
}
