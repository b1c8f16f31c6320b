package workload

import (
	"context"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/target"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/source"
)

// mostPodsExpected bounds the room that is made for a stated count, which may be any number.
const mostPodsExpected = 256

// group is the pods that carry a subject's load.
type group struct {
	table kube.Table[*kube.Pod]
	pods  []target.Pod
	// desired is a number of pods.
	desired int
	// scaledBy is the caller, if scaling its target changes these pods.
	scaledBy *kube.ScaledObject
	// revisions is filled only for explain.
	revisions map[*kube.Object]*replicaSet
}

func (g *group) readyPods() (count int) {
	for _, pod := range g.pods {
		if pod.Ready {
			count++
		}
	}
	return count
}

func (t *trigger) gather(ctx context.Context, request *source.Request, s *subject) (*group, error) {
	if t.podSelector == nil {
		if err := s.checkItem(); err != nil {
			return nil, err
		}
	}
	table, err := request.Cluster.Pods(ctx)
	if err != nil {
		return nil, err
	}
	g := &group{table: table}
	consider := func(pod target.Pod) {
		if table.Overdue() {
			return
		}
		if reason := t.exclusion(pod); reason != "" {
			request.Evidence.LeaveOut(pod.Name, reason)
		} else {
			g.pods = append(g.pods, pod)
		}
	}
	if t.bySelectorAlone() {
		request.Evidence.Readf("pods matching %s in namespace %s", t.podSelector, request.Namespace)
		for _, pod := range table.Select(request.Namespace, t.podSelector) {
			consider(target.Pod{Pod: pod})
		}
	} else {
		stated, _ := s.stated()
		g.pods = make([]target.Pod, 0, min(max(stated, 0), mostPodsExpected))
		s.workloads.EachPod(table, consider)
		if err := t.checkHidden(ctx, request, s, g); err != nil {
			return nil, err
		}
	}
	return g, t.setDesired(ctx, request, s, g)
}

// checkHidden fails if a pod that should count was not reached, and may be below a kind that cannot be read.
func (t *trigger) checkHidden(ctx context.Context, request *source.Request, s *subject, g *group) error {
	selector := t.podSelector
	if selector == nil && s.summed {
		selector = s.workloads.Selector()
	}
	if s.workloads.Hidden() == nil || selector == nil || t.child != nil {
		return nil
	}
	table, err := request.Cluster.Except(kube.PodCounts).Pods(ctx)
	if err != nil {
		return err
	}
	reached := make(map[*kube.Pod]bool, len(g.pods))
	for _, pod := range g.pods {
		reached[pod.Pod] = true
	}
	for _, pod := range table.Select(request.Namespace, selector) {
		if !reached[pod] && !table.Overdue() && t.exclusion(target.Pod{Pod: pod}) == "" {
			return s.workloads.Hidden()
		}
	}
	return nil
}

func (t *trigger) exclusion(pod target.Pod) string {
	switch {
	case pod.Deleting:
		return "terminating"
	case pod.Finished:
		return "finished"
	case pod.Preview:
		return "preview, not yet promoted"
	case t.podSelector != nil && !t.podSelector.Matches(pod.Labels):
		return "does not match podSelector"
	}
	return ""
}

// setDesired also tells a workload that is meant to be empty from one that was not found.
func (t *trigger) setDesired(ctx context.Context, request *source.Request, s *subject, g *group) error {
	stated, found := t.statedPods(s)
	switch {
	case found && stated <= 0:
		return nil
	case s.workloads != nil && len(s.workloads.All) == 0:
		return fault.NoData("%s owns no workload and no pod: check that its operator runs, or pick the pods with podSelector alone", s.workloads.Root)
	case t.podSelector != nil && len(g.pods) == 0 && t.measure.isUsage():
		return fault.NoData("no running pod in namespace %s matches podSelector %s: correct it", request.Namespace, fault.Quote(t.podSelector.String()))
	}
	if s.isOwnTarget() {
		g.scaledBy = s.caller
	} else if t.bySelectorAlone() && t.measure.isUsage() {
		stated, found = t.findOwnTarget(ctx, request, g)
	}
	switch {
	case found && t.podSelector == nil:
		g.desired = stated
	case found && g.scaledBy != nil:
		g.desired = min(stated, len(g.pods)) // The selector also matches surge and canary pods.
	default:
		g.desired = len(g.pods)
	}
	return nil
}

// statedPods returns how many pods the workloads ask for. Where the object's own count
// makes up its children, that counts too, since a new child may not exist yet.
func (t *trigger) statedPods(s *subject) (count int, found bool) {
	stated, found := s.stated()
	if w := s.workloads; w != nil && !w.Root.IsWorkload() && w.Root.Replicas != nil && t.measure.isUsage() && (s.summed || t.podsPerReplica > 1) {
		return max(int(stated), int(*w.Root.Replicas)*t.podsPerReplica), true
	}
	return int(stated), found
}

// findOwnTarget tells whether a podSelector alone picks the scale target's pods, and returns how many that wants.
func (t *trigger) findOwnTarget(ctx context.Context, request *source.Request, g *group) (pods int, found bool) {
	caller, err := request.ScaledObject(ctx)
	if err != nil || request.Namespace != caller.Namespace {
		return 0, false
	}
	scaled := target.Selecting(ctx, request.Cluster, caller, g.table.Select(request.Namespace, t.podSelector))
	if scaled == nil || scaled.Replicas == nil || *scaled.Replicas <= 0 {
		return 0, false
	}
	g.scaledBy = caller
	return int(*scaled.Replicas) * t.podsPerReplica, true
}
