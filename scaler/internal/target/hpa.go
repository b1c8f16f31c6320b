package target

import (
	"context"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farscale/farscale/scaler/internal/autoscaler"
	"github.com/farscale/farscale/scaler/internal/fields"
	"github.com/farscale/farscale/scaler/kube"
)

// HPA is the record of a HorizontalPodAutoscaler.
type HPA struct {
	kube.Meta
	Target kube.Reference
	// Desired is the count that it last chose.
	Desired      int32
	HasTolerance bool
	Tolerance    Tolerance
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
		Target:  kube.Reference{Kind: schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind(), Name: ref.Name},
		Desired: h.Status.DesiredReplicas, HasTolerance: HasTolerance(h.Spec.Behavior), Tolerance: ToleranceOf(h.Spec.Behavior),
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

// Tolerance is how far a metric may be above and below its target before the HPA acts.
type Tolerance struct{ Up, Down float64 }

// ToleranceOf fills in the default for a direction that sets none.
func ToleranceOf(behavior *autoscalingv2.HorizontalPodAutoscalerBehavior) Tolerance {
	up, down := autoscaler.RulesOf(behavior)
	return Tolerance{up.Tolerance, down.Tolerance}
}

// ToleranceInForce asks a ScaledObject's HPA, because before Kubernetes 1.35 the API
// server silently drops a tolerance. If the HPA cannot be read, it assumes that.
func ToleranceInForce(ctx context.Context, cluster kube.Reader, o *kube.ScaledObject) Tolerance {
	asked := ToleranceOf(o.Advanced.HPA.Behavior)
	if o.HandWritten() || !HasTolerance(o.Advanced.HPA.Behavior) {
		return asked
	}
	hpas, err := kube.Open(ctx, cluster, kube.Autoscalers, hpaShape)
	if err != nil {
		return Tolerance{max(asked.Up, autoscaler.DefaultTolerance), max(asked.Down, autoscaler.DefaultTolerance)}
	}
	if h, err := hpas.Get(o.Namespace, o.HPAName(o.Name)); err == nil {
		return h.Tolerance
	}
	return asked
}
