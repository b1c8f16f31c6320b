package kube

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
)

// Family is the ownership tree below one object.
type Family struct {
	root *Object
	// below is the tables in which its descendants can be.
	below []Table[*Object]
	// hidden is why some kind that owns things in the namespace could not be read.
	hidden error
}

// Family finds the kinds that lie between root and its pods.
func (r Reader) Family(ctx context.Context, root *Object) (*Family, error) {
	family := &Family{root: root}
	switch {
	case root.Kind == Deployments.GroupKind || root.Kind == RolloutKind:
		replicaSets, err := r.Objects(ctx, ReplicaSets)
		family.below = []Table[*Object]{replicaSets}
		return family, err
	case root.IsWorkload() || root.Kind == kinds.Jobs.GroupKind:
		return family, nil
	}

	pods, err := r.Pods(ctx)
	if err != nil {
		return nil, err
	}
	// An object does not name its children, but they name it. So collect the owners' kinds,
	// starting from the pods, and from the usual workloads in case they have no pods.
	between := []schema.GroupKind{Deployments.GroupKind, StatefulSets.GroupKind, DaemonSets.GroupKind, ReplicaSets.GroupKind}
	between = appendNew(between, pods.store.OwnerKinds(pods.waiter, root.Namespace))
	for i := 0; i < len(between); i++ {
		kind, err := r.Kind(ctx, between[i])
		if err == nil && !kind.Namespaced {
			continue
		}
		var table Table[*Object]
		if err == nil {
			table, err = r.Objects(ctx, kind)
		}
		switch {
		case err == nil:
			family.below = append(family.below, table)
			between = appendNew(between, table.store.OwnerKinds(table.waiter, root.Namespace))
		case kinds.IsWorkload(between[i]) && fault.ClassOf(err) != fault.NotFound:
			return nil, err
		case fault.ClassOf(err) != fault.NotFound:
			// Most likely another operator's kind, which must not fail this reading.
			family.hidden = cmp.Or(family.hidden, err)
		}
	}
	return family, nil
}

func appendNew(known, found []schema.GroupKind) []schema.GroupKind {
	for _, kind := range found {
		if !kinds.IsJob(kind) && kind != kinds.Secrets.GroupKind && kind != Pods.GroupKind && !slices.Contains(known, kind) {
			known = append(known, kind)
		}
	}
	return known
}

// Hidden returns why a kind that may hold descendants could not be read, or nil.
func (f *Family) Hidden() error { return f.hidden }

// Walk visits top and its descendants, each once, and goes below those for
// which visit returns true.
func (f *Family) Walk(top *Object, visit func(*Object) bool) {
	seen := map[*Object]bool{top: true}
	for queue := []*Object{top}; len(queue) > 0; queue = queue[1:] {
		if !visit(queue[0]) {
			continue
		}
		for _, table := range f.below {
			for _, child := range table.OwnedBy(&queue[0].Meta) {
				if !seen[child] {
					seen[child] = true
					queue = append(queue, child)
				}
			}
		}
	}
}

// Workloads returns the topmost objects that run pods, by name: the root itself,
// or those below it.
func (r Reader) Workloads(ctx context.Context, f *Family) ([]*Object, error) {
	return r.workloadsFrom(ctx, f, f.root)
}

func (r Reader) workloadsFrom(ctx context.Context, f *Family, top *Object) ([]*Object, error) {
	if top.IsWorkload() {
		return []*Object{top}, nil
	}
	pods, err := r.Pods(ctx)
	if err != nil {
		return nil, err
	}
	var workloads []*Object
	f.Walk(top, func(o *Object) bool {
		if o != top && o.Deleting {
			return false
		}
		if o.IsWorkload() || slices.ContainsFunc(pods.OwnedBy(&o.Meta), func(p *Pod) bool { return !p.Finished && !p.Deleting }) {
			workloads = append(workloads, o)
		}
		return !o.IsWorkload()
	})
	// A Deployment that only lends a Rollout its template is no second workload.
	for _, rollout := range slices.Clone(workloads) {
		if rollout.Kind == RolloutKind && rollout.Ref != nil {
			workloads = slices.DeleteFunc(workloads, func(o *Object) bool { return o.Reference() == *rollout.Ref })
		}
	}
	if len(workloads) == 0 {
		return nil, f.hidden
	}
	slices.SortFunc(workloads, func(a, b *Object) int { return cmp.Compare(a.String(), b.String()) })
	return workloads, nil
}

// Workload returns the one workload at or below child, or in the whole family if
// child is nil. It returns nil when there is none; with several it fails, with
// their names and the caller's advice.
func (r Reader) Workload(ctx context.Context, f *Family, child *Ref, advice string) (*Object, error) {
	top := f.root
	if child != nil {
		var err error
		if top, err = r.descendant(ctx, f, *child); err != nil {
			return nil, err
		}
	}
	workloads, err := r.workloadsFrom(ctx, f, top)
	switch {
	case err != nil || len(workloads) == 0:
		return nil, err
	case child != nil && slices.Contains(workloads, top):
		return top, nil
	case len(workloads) > 1:
		return nil, fault.Invalid("%s owns several workloads (%s): %s", top, names(workloads), advice)
	}
	return workloads[0], nil
}

func (r Reader) descendant(ctx context.Context, f *Family, child Ref) (*Object, error) {
	wanted, err := r.Resolve(ctx, child)
	if err != nil {
		return nil, err
	}
	var found *Object
	f.Walk(f.root, func(o *Object) bool {
		if o.Reference() == wanted {
			found = o
		}
		return found == nil
	})
	if found != nil {
		return found, nil
	}
	if f.hidden != nil {
		return nil, f.hidden
	}
	workloads, err := r.Workloads(ctx, f)
	switch {
	case err != nil:
		return nil, err
	case len(workloads) == 0:
		return nil, fault.Missing("%s does not own %s, nor any other workload: check that its operator runs", f.root, child)
	}
	return nil, fault.Missing("%s does not own %s: set child to one of %s", f.root, child, names(workloads))
}

func names(objects []*Object) string {
	spelt := make([]string, len(objects))
	for i, o := range objects {
		spelt[i] = o.String()
	}
	return fault.List(spelt)
}
