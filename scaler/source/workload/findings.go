package workload

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/farscale/farscale/scaler/internal/autoscaler"
	"github.com/farscale/farscale/scaler/internal/target"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/source"
)

// check reports the set-ups in which a right sum gives the wrong count.
func (t *trigger) check(ctx context.Context, request *source.Request, s *subject, g *group) {
	if g.scaledBy == nil {
		return
	}
	if !t.checkChild(ctx, request, s) {
		t.checkPodsPerReplica(ctx, request, s, g)
	}
	if s.workloads == nil {
		return
	}
	for _, rollout := range s.workloads.All {
		if rollout.Kind == kube.RolloutKind {
			t.checkCanary(rollout, g, request.Evidence)
			checkWorkloadRef(ctx, request, rollout)
		}
	}
}

// checkChild reports one of several like children that is taken for the whole.
func (t *trigger) checkChild(ctx context.Context, request *source.Request, s *subject) (reported bool) {
	if s.read == nil || s.read.Child == nil || s.read.Item != "" || s.summed || len(s.workloads.All) != 1 {
		return false
	}
	root, child := s.workloads.Root, s.workloads.All[0]
	all, err := s.read.Workloads(ctx)
	if err != nil || root.Replicas == nil || child.Replicas == nil {
		return false
	}
	alike := slices.DeleteFunc(all.All, func(o *kube.Object) bool { return o.Kind != child.Kind })
	isWhole := *child.Replicas == *root.Replicas*int64(t.podsPerReplica) && int64(len(alike)) != *root.Replicas
	if len(alike) < 2 || isWhole {
		return false
	}
	fix := "# In the trigger's metadata:\nchild: \"*\""
	if int64(len(alike)) == *root.Replicas && *child.Replicas > 1 {
		fix += fmt.Sprintf("\npodsPerReplica: \"%d\"", *child.Replicas)
	} else if int64(len(alike)) != *root.Replicas && *child.Replicas%max(1, *root.Replicas) == 0 {
		return false // The child has a multiple of the count, which the other check reports.
	}
	request.Evidence.Warn("PodsPerReplica",
		fmt.Sprintf("%s is one of %d like children of %s, and its load alone is taken for that of all %d replicas", child, len(alike), root, *root.Replicas), fix)
	return true
}

func (t *trigger) checkPodsPerReplica(ctx context.Context, request *source.Request, s *subject, g *group) {
	// A child's own count leaves out surge pods. If it differs from the pods, something is changing.
	if stated, found := s.stated(); found && t.podSelector == nil && !s.workloads.RunsItsOwnPods() && int(stated) != len(g.pods) {
		return
	}
	if scaled, err := target.Of(ctx, request.Cluster, g.scaledBy); err == nil {
		if object, err := scaled.Object(ctx); err == nil {
			request.Evidence.CheckPodsPerReplica(object, len(g.pods), t.podsPerReplica)
		}
	}
}

// replicaSet is the measured pods of one ReplicaSet.
type replicaSet struct {
	tally
	hash string
}

func (g *group) noteRevision(pod target.Pod, usage, requests float64) {
	if pod.Owner == nil {
		return
	}
	if g.revisions == nil {
		g.revisions = map[*kube.Object]*replicaSet{}
	}
	if g.revisions[pod.Owner] == nil {
		g.revisions[pod.Owner] = &replicaSet{hash: cmp.Or(pod.Labels.Get(kube.RevisionLabel), pod.Owner.Labels.Get(kube.RevisionLabel))}
	}
	g.revisions[pod.Owner].add(usage, requests)
}

// checkCanary reports a canary that is over its target, and twice as busy as the stable pods.
func (t *trigger) checkCanary(rollout *kube.Object, g *group, evidence *source.Evidence) {
	sets := slices.DeleteFunc(slices.Collect(maps.Keys(g.revisions)), func(set *kube.Object) bool { return !set.OwnedBy(rollout.UID) })
	if !rollout.Canary || len(sets) < 2 {
		return
	}
	// Until the Rollout's status names the stable set, the largest is taken for it.
	rank := func(set *kube.Object) int {
		if hash := g.revisions[set].hash; hash != "" && hash == rollout.StableHash {
			return math.MaxInt
		}
		return g.revisions[set].pods
	}
	slices.SortFunc(sets, func(a, b *kube.Object) int { return cmp.Or(cmp.Compare(rank(b), rank(a)), cmp.Compare(a.Name, b.Name)) })
	stable := t.perPod(g.revisions[sets[0]].tally)
	for _, set := range sets[1:] {
		canary := g.revisions[set]
		if hot := t.perPod(canary.tally); hot >= 2*stable && hot > t.target*(1+autoscaler.DefaultTolerance) {
			evidence.Warn("HotCanary",
				fmt.Sprintf("the canary pods of %s use %s a pod and the stable ones %s, against a target of %s: the sum hides that, and a promotion may overload it",
					rollout, t.format(hot), t.format(stable), t.format(t.target)),
				fmt.Sprintf("# If the new revision needs more, abort or resize it. To spread its present load, put this step before the Rollout's pause:\n- setCanaryScale: {replicas: %d}",
					autoscaler.CountOf(hot*float64(canary.pods)/t.target)))
		}
	}
}

// checkWorkloadRef reports a move from a Deployment to a Rollout that is not over.
func checkWorkloadRef(ctx context.Context, request *source.Request, rollout *kube.Object) {
	if rollout.Ref == nil {
		return
	}
	old, err := request.Cluster.Object(ctx, rollout.Namespace, *rollout.Ref)
	if err != nil || old.Replicas == nil || *old.Replicas == 0 {
		return
	}
	request.Evidence.Warn("WorkloadRefStillRuns",
		fmt.Sprintf("%s, the workloadRef of %s, still runs %d replicas whose load is not counted, so the Rollout will be too small when they go", old, rollout, *old.Replicas),
		fmt.Sprintf("# In the trigger's metadata, with no object or child, until the move is over:\npodSelector: %q", old.PodSelector))
}
