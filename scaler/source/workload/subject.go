package workload

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/target"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/source"
)

// subject is what a trigger looks at. For a podSelector alone it is empty.
type subject struct {
	read      *target.Target
	workloads *target.Workloads
	// summed says that the workloads are all the children, taken together.
	summed bool
	// caller and its scale target are nil for a ScaledJob, and when another namespace is read.
	caller *kube.ScaledObject
	scaled *target.Target
}

func (t *trigger) findSubject(ctx context.Context, request *source.Request) (*subject, error) {
	s := &subject{}
	if t.bySelectorAlone() {
		return s, nil
	}
	err := s.findCaller(ctx, request)
	switch missing := fault.ClassOf(err) == fault.NotFound; {
	case missing && t.object == nil:
		return nil, fmt.Errorf("object is not set, and it defaults to the scale target: %w", err)
	case err != nil && !missing:
		return nil, err
	}
	if s.read, err = t.objectToRead(ctx, request, s.scaled); err != nil {
		return nil, err
	}
	err = t.findWorkloads(ctx, request, s)
	if err == nil && request.Evidence != nil {
		for _, workload := range s.workloads.All {
			request.Evidence.Readf("%s in namespace %s%s", workload, request.Namespace, below(workload, s.workloads.Root))
		}
	}
	return s, err
}

func (t *trigger) findWorkloads(ctx context.Context, request *source.Request, s *subject) (err error) {
	if s.read.Child = cmp.Or(t.child, s.read.Child); s.read.Child == nil || t.allChildren {
		if s.workloads, err = s.read.Workloads(ctx); err != nil {
			return err
		}
		if s.summed = t.allChildren; s.summed || t.podSelector != nil || len(s.workloads.All) < 2 {
			return nil
		}
		if s.read.Item != "" {
			s.workloads, err = s.read.OneWorkload(ctx, "set child to the one of item "+fault.Quote(s.read.Item))
			return err
		}
		pods, err := request.Cluster.Pods(ctx)
		if err != nil {
			return err
		}
		if s.summed = s.workloads.AreShards(pods); s.summed {
			return nil
		}
	}
	s.workloads, err = s.read.OneWorkload(ctx, `set child to one of them, or to "*" for their sum`)
	return err
}

// objectToRead returns what the key object names, or else the scale target, which may be nil.
func (t *trigger) objectToRead(ctx context.Context, request *source.Request, scaled *target.Target) (*target.Target, error) {
	if t.object == nil {
		if scaled == nil {
			return nil, fault.Invalid("the scale target is not in namespace %s: set object or podSelector to what to read there", request.Namespace)
		}
		return scaled, nil
	}
	ref, err := request.Cluster.Resolve(ctx, *t.object)
	if err != nil {
		return nil, err
	}
	if scaled != nil && ref == scaled.Ref {
		return scaled, nil // It keeps the child that a ScaleProxy picks.
	}
	return target.Resolve(ctx, request.Cluster, request.Namespace, ref)
}

func below(workload, object *kube.Object) string {
	if workload == object {
		return ""
	}
	return ", below " + object.String()
}

func (s *subject) findCaller(ctx context.Context, request *source.Request) error {
	if request.Namespace != request.Caller.Namespace {
		return nil
	}
	caller, err := request.ScaledObject(ctx)
	if err != nil {
		return err
	}
	if s.scaled, err = target.Of(ctx, request.Cluster, caller); err == nil {
		s.caller = caller
	}
	return err
}

// isOwnTarget reports whether scaling the caller's target changes the pods that are read.
func (s *subject) isOwnTarget() bool {
	if s.caller == nil {
		return false
	}
	if s.read.Ref == s.scaled.Ref && s.read.Item != "" && s.scaled.Item != "" {
		return s.read.Item == s.scaled.Item
	}
	isTarget := func(o kube.Owner) bool { return s.scaled.Ref == kube.Reference{Kind: o.GroupKind, Name: o.Name} }
	return s.workloads.Includes(s.scaled.Ref) || slices.ContainsFunc(s.workloads.Root.Owners, isTarget)
}

// checkItem fails if the pods of a list's other items would be taken for those of the one that is read.
func (s *subject) checkItem() error {
	if s.read.Item == "" || !s.workloads.RunsItsOwnPods() || len(s.workloads.Root.ItemCounts) < 2 {
		return nil
	}
	return fault.Invalid("%s itself owns the pods of all its items: set object to it, and podSelector to the pods of item %s", s.workloads.Root, fault.Quote(s.read.Item))
}

// stated returns the count that the workloads ask for. A podSelector alone has none.
func (s *subject) stated() (count int64, found bool) {
	if s.workloads == nil {
		return 0, false
	}
	return s.workloads.Desired()
}

func (s *subject) desiredReplicas() (float64, error) {
	count, found := s.stated()
	if !found {
		return 0, fault.NoData("%s has no spec.replicas, and no child workload with one: use measure readyPods, or name another object", s.workloads.Root)
	}
	return float64(count), nil
}

// ownActivity follows KEDA's cpu scaler. A target with no pods has no usage to wake
// it. So the trigger stays active, unless some other trigger can wake the target.
func (t *trigger) ownActivity(ctx context.Context, request *source.Request, s *subject) source.Activity {
	if request.ActivationSet {
		if request.Evidence != nil {
			request.Evidence.CannotWake = "it reads its own scale target's pods, and at zero replicas there are none"
		}
		return source.ByValue
	}
	for _, other := range s.caller.Triggers {
		if !maps.Equal(other.Metadata, request.Caller.Metadata) && !t.readsOwnUsage(ctx, request, s, other) {
			if request.Evidence != nil {
				request.Evidence.CannotWake = "it reads its own scale target's pods, so it leaves waking to the other triggers"
			}
			return source.Inactive
		}
	}
	return source.Active
}

func (t *trigger) readsOwnUsage(ctx context.Context, request *source.Request, s *subject, other kube.Trigger) bool {
	if other.Type == string(cpu) || other.Type == string(memory) {
		return true
	}
	m := source.NewMetadata(other.Metadata)
	sibling := t.parse(m)
	if !strings.EqualFold(m.Text("source"), "workload") || !sibling.measure.isUsage() || sibling.bySelectorAlone() ||
		(m.Has("namespace") && !strings.EqualFold(m.Text("namespace"), request.Namespace)) {
		return false
	}
	if sibling.object == nil {
		return true
	}
	ref, err := request.Cluster.Resolve(ctx, *sibling.object)
	return err == nil && (ref == s.scaled.Ref || ref == s.scaled.Named || s.workloads.Includes(ref))
}
