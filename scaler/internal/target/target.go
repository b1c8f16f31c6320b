// Package target is the one model of what gets scaled: an object seen through any
// ScaleProxy, with its workloads, its pods, and whatever else sets its count.
package target

import (
	"context"

	"github.com/farscale/farscale/scaler/kube"
)

// Target is a ScaledObject's scale target, or an object that a trigger names.
type Target struct {
	cluster   kube.Reader
	namespace string

	// Named is what was asked for. Ref is the same, or the target of that ScaleProxy.
	Named, Ref kube.Reference
	// Child picks one of several workloads. It starts as the ScaleProxy's spec.child.
	Child *kube.Ref
}

// Resolve looks through a ScaleProxy, and reads nothing else: the object need not exist.
func Resolve(ctx context.Context, cluster kube.Reader, namespace string, named kube.Reference) (*Target, error) {
	ref, child, err := cluster.BehindProxy(ctx, namespace, named)
	if err != nil {
		return nil, err
	}
	return &Target{cluster, namespace, named, ref, child}, nil
}

// Of resolves a ScaledObject's scale target.
func Of(ctx context.Context, cluster kube.Reader, o *kube.ScaledObject) (*Target, error) {
	return Resolve(ctx, cluster, o.Namespace, o.Target)
}

// Object returns the object behind any ScaleProxy.
func (t *Target) Object(ctx context.Context) (*kube.Object, error) {
	if t.Ref != t.Named {
		return t.cluster.Except(kube.References).Object(ctx, t.namespace, t.Ref)
	}
	return t.cluster.Object(ctx, t.namespace, t.Ref)
}

// Template returns the object whose pod template the target runs: its one workload,
// or the Deployment in that Rollout's workloadRef. With several workloads it fails, with advice.
func (t *Target) Template(ctx context.Context, advice string) (*kube.Object, error) {
	w, err := t.OneWorkload(ctx, advice)
	switch {
	case err != nil:
		return nil, err
	case len(w.All) == 0:
		return w.Root, nil
	case w.All[0].Kind == kube.RolloutKind && w.All[0].Ref != nil:
		return t.cluster.Except(kube.References).Object(ctx, t.namespace, *w.All[0].Ref)
	}
	return w.All[0], nil
}
