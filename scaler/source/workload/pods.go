package workload

import (
	"context"
	"slices"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/source"
)

// group is the pods that carry a subject's load.
type group struct {
	table   kube.Table[*kube.Pod]
	pods    []*kube.Pod
	desired int
}

func (t *trigger) gather(ctx context.Context, request *source.Request, s *subject) (*group, error) {
	table, err := request.Cluster.Pods(ctx)
	if err != nil {
		return nil, err
	}
	g := &group{table: table}
	consider := func(pod *kube.Pod, preview bool) {
		if reason := t.exclusion(pod, preview); reason != "" {
			request.Evidence.LeaveOut(pod.Name, reason)
		} else {
			g.pods = append(g.pods, pod)
		}
	}
	if t.bySelectorAlone() {
		request.Evidence.Readf("pods matching %s in namespace %s", t.podSelector, request.Namespace)
		for _, pod := range table.Select(request.Namespace, t.podSelector) {
			consider(pod, false)
		}
	} else {
		s.workloads.EachPod(table, consider)
	}
	// A matching pod that was not reached may be below the kind that cannot be read.
	if s.workloads != nil && s.workloads.Hidden() != nil && t.podSelector != nil && t.child == nil {
		unreached := func(pod *kube.Pod) bool { return t.exclusion(pod, false) == "" && !slices.Contains(g.pods, pod) }
		if table, err = request.Cluster.Except(kube.PodCounts).Pods(ctx); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(table.Select(request.Namespace, t.podSelector), unreached) {
			return nil, s.workloads.Hidden()
		}
	}
	return g, t.setDesired(g, s, request.Namespace)
}

func (t *trigger) exclusion(pod *kube.Pod, preview bool) string {
	switch {
	case pod.Deleting:
		return "terminating"
	case pod.Finished:
		return "finished"
	case preview:
		return "preview, not yet promoted"
	case t.podSelector != nil && !t.podSelector.Matches(pod.Labels):
		return "does not match podSelector"
	}
	return ""
}

// setDesired also tells a workload that is meant to be empty from one that was not found.
func (t *trigger) setDesired(g *group, s *subject, namespace string) error {
	stated, found := s.stated()
	g.desired = len(g.pods)
	switch {
	case found && stated <= 0:
		g.desired = 0
	case s.workloads != nil && len(s.workloads.All) == 0:
		return fault.NoData("%s owns no workload and no pod: check that its operator runs, or pick the pods with podSelector alone", s.workloads.Root)
	case t.podSelector != nil && len(g.pods) == 0 && t.measure.isUsage():
		return fault.NoData("no running pod in namespace %s matches podSelector %s: correct it", namespace, fault.Quote(t.podSelector.String()))
	case found && t.podSelector == nil:
		g.desired = int(stated)
	}
	return nil
}
