package target

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/farscale/farscale/scaler/kube"
)

// Workloads are the objects that run a target's pods.
type Workloads struct {
	// Root is the target's own object, and All are at or below it.
	Root *kube.Object
	All  []*kube.Object

	family *kube.Family
}

// Workloads returns every workload of the target, whatever its Child.
func (t *Target) Workloads(ctx context.Context) (*Workloads, error) {
	w, err := t.findFamily(ctx)
	if err == nil {
		w.All, err = t.cluster.Workloads(ctx, w.family)
	}
	return w, err
}

// OneWorkload returns the workload that Child picks, or the target's only one, or
// none. With several it fails, with their names and the advice.
func (t *Target) OneWorkload(ctx context.Context, advice string) (*Workloads, error) {
	w, err := t.findFamily(ctx)
	if err != nil {
		return nil, err
	}
	workload, err := t.cluster.Workload(ctx, w.family, t.Child, advice)
	if workload != nil {
		w.All = []*kube.Object{workload}
	}
	return w, err
}

// OneWorkloadWithoutPods is OneWorkload for the ScaleProxy controller, which has read root
// itself and may not read pods. It also returns the workloads to choose from, even with an error.
func OneWorkloadWithoutPods(ctx context.Context, cluster kube.Reader, root *kube.Object, child *kube.Ref) (picked *kube.Object, choices []*kube.Object, err error) {
	if child == nil && root.IsWorkload() {
		return root, []*kube.Object{root}, nil
	}
	family, err := cluster.FamilyWithoutPods(ctx, root)
	if err != nil {
		return nil, nil, err
	}
	choices, _ = cluster.Workloads(ctx, family) // Its only error is Hidden, which Workload returns too.
	picked, err = cluster.Workload(ctx, family, child, "set spec.child to one of them")
	return picked, choices, err
}

func (t *Target) findFamily(ctx context.Context) (w *Workloads, err error) {
	w = &Workloads{}
	if w.Root, err = t.Object(ctx); err == nil {
		w.family, err = t.cluster.Family(ctx, w.Root)
	}
	return w, err
}

// Hidden returns why a kind that may hold more workloads could not be read, or nil.
func (w *Workloads) Hidden() error { return w.family.Hidden() }

// Includes reports whether ref points to the root, or to one of the workloads.
func (w *Workloads) Includes(ref kube.Reference) bool {
	is := func(o *kube.Object) bool { return o.Reference() == ref }
	return is(w.Root) || slices.ContainsFunc(w.All, is)
}

// Desired returns the count that the workloads ask for, or without any, the root.
func (w *Workloads) Desired() (count int64, found bool) {
	if len(w.All) == 0 && w.Root.Replicas != nil {
		return *w.Root.Replicas, true
	}
	for _, workload := range w.All {
		if workload.Replicas == nil {
			return 0, false
		}
		count += *workload.Replicas
	}
	return count, len(w.All) > 0
}

// EachPod visits each of the workloads' pods once.
func (w *Workloads) EachPod(pods kube.Table[*kube.Pod], visit func(Pod)) {
	shared := map[*kube.Pod]bool{}
	for _, workload := range w.All {
		w.family.Walk(workload, func(owner *kube.Object) bool {
			for _, pod := range pods.OwnedBy(&owner.Meta) {
				// A pod with two owners in the family counts under the first.
				if shared[pod] {
					continue
				}
				if len(pod.Owners) > 1 {
					shared[pod] = true
				}
				visit(Pod{pod, owner, workload.IsPreview(owner, pod)})
			}
			// An operator's resource may run pods itself. What it owns besides is another workload.
			return workload.IsWorkload()
		})
	}
}

// Selector returns the selector of the root's /scale, which matches nothing if there is none.
func (w *Workloads) Selector() labels.Selector { return selectorOf(w.Root) }

// AreShards reports whether several workloads are alike, and together make up the
// root's /scale: they are of one kind, and its selector matches all their pods.
func (w *Workloads) AreShards(pods kube.Table[*kube.Pod]) bool {
	if len(w.All) < 2 || w.Root.Selector == "" || slices.ContainsFunc(w.All, func(o *kube.Object) bool { return o.Kind != w.All[0].Kind }) {
		return false
	}
	selector, covered := w.Selector(), true
	w.EachPod(pods, func(pod Pod) {
		covered = covered && !pods.Overdue() && (pod.Deleting || pod.Finished || selector.Matches(pod.Labels))
	})
	return covered
}

// Pod is one of the workloads' pods.
type Pod struct {
	*kube.Pod
	// Owner is its direct owner, such as a ReplicaSet.
	Owner *kube.Object
	// Preview marks a pod of a blue-green Rollout that has yet to be promoted.
	Preview bool
}

// RunsItsOwnPods reports a root that has no workload between it and its pods.
func (w *Workloads) RunsItsOwnPods() bool { return slices.Contains(w.All, w.Root) }
