package scaleproxy

import (
	"cmp"
	"context"
	"strings"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/target"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/scaleproxy/v1alpha1"
)

// noPods is a selector that contradicts itself, so it matches no pod. The HPA requires some selector.
const noPods = "farscale.dev/no-pods,!farscale.dev/no-pods"

// findWorkload returns the workload that child names, or else root's only one.
func findWorkload(ctx context.Context, cluster kube.Reader, root *kube.Object, child string) (*kube.Object, error) {
	var ref *kube.Ref
	if child = strings.TrimSpace(child); child != "" {
		parsed, err := kube.ParseRef(child)
		if err != nil {
			return nil, problemf(v1alpha1.ReasonNoWorkload, "spec.child: %w", err)
		}
		ref = &parsed
	}
	workload, choices, err := target.OneWorkloadWithoutPods(ctx, cluster, root, ref)
	var missingRights string
	if fault.ReasonOf(err) == fault.Forbidden {
		missingRights = "; " + err.Error()
	}
	switch {
	case workload != nil && workload.Deleting:
		return nil, problemf(v1alpha1.ReasonNoWorkload, "%s is being deleted: if it should come back, check that its operator runs", workload)
	case workload != nil && selectorOf(workload) == "":
		return nil, problemf(v1alpha1.ReasonNoWorkload, "%s has no selector yet: if this lasts, check that its controller runs", workload)
	case workload != nil:
		return workload, nil
	case fault.ClassOf(err) == fault.Unavailable:
		return nil, problem{v1alpha1.ReasonTargetNotReachable, err}
	case fault.ReasonOf(err) == kube.SeveralWorkloads:
		return nil, problemf(v1alpha1.ReasonSeveralWorkloads, "%s owns several workloads: set spec.child to one of %s", root, names(choices))
	case len(choices) > 0:
		return nil, problemf(v1alpha1.ReasonNoWorkload, "%s does not own %s: set spec.child to one of %s%s", root, fault.Quote(child), names(choices), missingRights)
	case missingRights != "":
		return nil, problemf(v1alpha1.ReasonNoWorkload, "%s owns no workload that can be seen%s", root, missingRights)
	}
	return nil, problemf(v1alpha1.ReasonNoWorkload, "%s owns no Deployment, StatefulSet, DaemonSet or Rollout: if it should, check that its operator runs", root)
}

// selectorOf prefers the selector of /scale. A Rollout's leaves out a blue-green
// preview, and is set even when the Rollout has a workloadRef.
func selectorOf(workload *kube.Object) string { return cmp.Or(workload.Selector, workload.PodSelector) }

func names(workloads []*kube.Object) string {
	spelt := make([]string, len(workloads))
	for i, workload := range workloads {
		spelt[i] = workload.String()
	}
	return fault.List(spelt)
}
