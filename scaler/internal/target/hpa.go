package target

import (
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/farscale/farscale/scaler/internal/fields"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube"
)

// HPA is the record of a HorizontalPodAutoscaler.
type HPA struct {
	kube.Meta
	Target kube.Reference
	// Desired is the count that it last chose.
	Desired      int32
	HasTolerance bool
	// NeedsSelector says that it has refused its target for lack of one.
	NeedsSelector bool
}

var hpaShape = kube.Declare(kube.Saved{
	// The names of external metrics are left out, because KEDA makes them from its triggers' metadata.
	Fields: slices.Concat(
		fields.Under("spec", "scaleTargetRef minReplicas maxReplicas behavior"),
		fields.Under("spec.metrics", "type resource containerResource pods object external.target"),
		fields.Under("status", "currentReplicas desiredReplicas conditions.type conditions.status conditions.reason")),
}, func(h *autoscalingv2.HorizontalPodAutoscaler) *HPA {
	ref := h.Spec.ScaleTargetRef
	return &HPA{
		Target:  kinds.VersionedReference{APIVersion: ref.APIVersion, Kind: ref.Kind, Name: ref.Name}.Reference(),
		Desired: h.Status.DesiredReplicas, HasTolerance: HasTolerance(h.Spec.Behavior),
		NeedsSelector: slices.ContainsFunc(h.Status.Conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool {
			return c.Reason == "InvalidSelector" && c.Status == corev1.ConditionFalse
		}),
	}
}, kube.Autoscalers.GroupKind)

// HasTolerance reports whether a behavior sets a tolerance, in either direction.
func HasTolerance(behavior *autoscalingv2.HorizontalPodAutoscalerBehavior) bool {
	set := func(rules *autoscalingv2.HPAScalingRules) bool { return rules != nil && rules.Tolerance != nil }
	return behavior != nil && (set(behavior.ScaleUp) || set(behavior.ScaleDown))
}
