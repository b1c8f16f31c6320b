package scaleproxy

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/scaleproxy/v1alpha1"
)

const (
	shortestRetry, longestRetry = time.Second, 30 * time.Second
	// resync catches what no watch reports, such as a lost right to get the target.
	resync = 5 * time.Minute
)

// report writes the status, if it has changed. The target is nil when it could not be read.
func (r *reconciler) report(ctx context.Context, cluster kube.Reader, proxy *v1alpha1.ScaleProxy, target *liveTarget, failure error) error {
	before := proxy.Status.DeepCopy()
	status := &proxy.Status
	status.ObservedGeneration = proxy.Generation
	switch {
	case target != nil:
		status.Replicas = &target.replicas
		describeWorkload(ctx, cluster, proxy, target)
	case asProblem(failure).losesTarget():
		// Without a selector the HPA stops and reports it, instead of scaling a proxy that has no target.
		status.Replicas, status.Selector = nil, ""
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionWorkloadFound)
	}
	ready := condition(proxy, v1alpha1.ConditionReady, failure, v1alpha1.ReasonSynced, fmt.Sprintf("%s has the proxy's count", proxy.Spec.TargetRef))
	meta.SetStatusCondition(&status.Conditions, ready)
	r.undone.report(proxy)
	if equality.Semantic.DeepEqual(before, status) {
		return nil
	}
	if err := asConflict(r.proxies.Status().Update(ctx, proxy)); err != nil {
		return err
	}
	if was := meta.FindStatusCondition(before.Conditions, v1alpha1.ConditionReady); failure != nil && (was == nil || was.Reason != ready.Reason) {
		r.emitEvent(ctx, proxy, corev1.EventTypeWarning, ready.Reason, ready.Message)
	}
	return nil
}

func describeWorkload(ctx context.Context, cluster kube.Reader, proxy *v1alpha1.ScaleProxy, target *liveTarget) {
	ctx, cancel := context.WithTimeout(ctx, targetTimeout)
	defer cancel()
	status := &proxy.Status
	workload, err := findWorkload(ctx, cluster, target.Object, proxy.Spec.Child)
	var found string
	switch {
	case err == nil:
		status.Selector, found = selectorOf(workload), fmt.Sprintf("the selector is that of %s", workload)
	case asProblem(err).losesTarget():
		status.Selector = noPods
	default:
		status.Selector = cmp.Or(status.Selector, noPods)
	}
	meta.SetStatusCondition(&status.Conditions, condition(proxy, v1alpha1.ConditionWorkloadFound, err, v1alpha1.ReasonFound, found))
}

// condition is True with the reason and message given, or False with those of the failure.
func condition(proxy *v1alpha1.ScaleProxy, name string, failure error, reason v1alpha1.Reason, message string) metav1.Condition {
	status := metav1.ConditionTrue
	if failure != nil {
		found := asProblem(failure)
		status, reason, message = metav1.ConditionFalse, found.reason, fault.Line(found)
	}
	return metav1.Condition{Type: name, Status: status, Reason: string(reason), Message: message, ObservedGeneration: proxy.Generation}
}

// requeueAfter backs off with the age of a problem, because no watch reports a new right or a repaired webhook.
func requeueAfter(status v1alpha1.ScaleProxyStatus, now time.Time) time.Duration {
	next := resync
	for _, c := range status.Conditions {
		retried := c.Type == v1alpha1.ConditionReady || c.Reason == string(v1alpha1.ReasonTargetNotReachable)
		if c.Status == metav1.ConditionFalse && retried {
			next = min(next, longestRetry, max(shortestRetry, now.Sub(c.LastTransitionTime.Time)/2))
		}
	}
	return next
}
