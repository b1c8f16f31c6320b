package migrate

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube"
)

// podSelector returns the selector of the pods behind a Pods metric.
func (in Input) podSelector(ctx context.Context, namespace string, target kinds.VersionedReference) (string, error) {
	if in.PodSelector != "" {
		return in.PodSelector, nil
	}
	selector, err := in.targetSelector(ctx, namespace, target)
	if err == nil && selector == "" {
		err = errors.New("it is summed over the pods of " + target.String() + ", whose selector is unknown: pass --pod-selector, or add that object to the input")
	}
	return selector, err
}

// targetSelector returns the selector of all of a target's pods, or "". It prefers the
// workload's spec.selector, because the /scale of a blue-green Rollout selects only one
// revision.
func (in Input) targetSelector(ctx context.Context, namespace string, target kinds.VersionedReference) (string, error) {
	found, err := in.find(ctx, target.GroupKind(), namespace, target.Name)
	if err != nil || found.Unstructured == nil {
		return "", err
	}
	found.Unstructured = found.DeepCopy()
	found.SetGroupVersionKind(target.GroupKind().WithVersion("v1")) // The input may name an API that is no longer served.
	paths, _ := kinds.KnownScalePaths(target.GroupKind())
	record, err := kube.ObjectOf(found.Unstructured, paths)
	if err == nil && record.PodSelector == "" && in.Cluster != nil {
		if found, err = in.Cluster.Get(ctx, target.GroupKind(), namespace, target.Name, "scale"); err == nil {
			record, err = kube.ObjectOf(found.Unstructured, kinds.ScalePaths{Selector: ".status.selector"})
		}
	}
	if err != nil {
		return "", err
	}
	if record.PodSelector != "" {
		return record.PodSelector, nil
	}
	requirements, err := labels.ParseToRequirements(record.Selector)
	requirements = slices.DeleteFunc(requirements, func(r labels.Requirement) bool { return r.Key() == kube.RevisionLabel })
	return labels.NewSelector().Add(requirements...).String(), err
}
