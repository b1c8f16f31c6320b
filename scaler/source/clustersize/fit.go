package clustersize

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/target"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/source"
)

// targetPlacement returns where the scale target's pods may run.
func targetPlacement(ctx context.Context, request *source.Request) (*kube.Placement, error) {
	caller, err := request.ScaledObject(ctx)
	if err != nil {
		return nil, fmt.Errorf("fitsTarget needs a ScaledObject's scale target: %w", err)
	}
	scaled, err := target.Of(ctx, request.Cluster, caller)
	if err != nil {
		return nil, err
	}
	workload, err := scaled.Template(ctx, "fitsTarget cannot choose, so use nodeSelector and excludeTaints")
	if err != nil {
		return nil, err
	}
	if workload.Placement == nil {
		return nil, fault.NoData("fitsTarget finds no pod template in or below %s: use nodeSelector and excludeTaints", scaled.Ref)
	}
	request.Evidence.Readf("the pod template of %s", workload)
	return workload.Placement, nil
}

// nodeMatcher returns the scheduler's test of whether a node matches the node selector and affinity.
func nodeMatcher(placement *kube.Placement) func(*node) bool {
	if placement == nil {
		return func(*node) bool { return true }
	}
	required := nodeaffinity.NewRequiredNodeAffinity(placement.NodeSelector, &corev1.Affinity{NodeAffinity: placement.NodeAffinity})
	return func(n *node) bool {
		// As in the scheduler, a term that does not parse matches nothing.
		fits, _ := required.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels.Map()}})
		return fits
	}
}

func tolerates(placement *kube.Placement, taint *corev1.Taint) bool {
	// Always accept the operators Lt and Gt. A pod can have them only if the cluster has enabled them.
	const comparisonOperators = true
	return placement == nil || corev1helpers.TolerationsTolerateTaint(klog.Logger{}, placement.Tolerations, taint, comparisonOperators)
}
