package target

import (
	"github.com/farscale/farscale/scaler/internal/autoscaler"
	"github.com/farscale/farscale/scaler/internal/keda"
	"github.com/farscale/farscale/scaler/kube"
)

// Model returns a ScaledObject as the model of KEDA takes it.
func Model(o *kube.ScaledObject) *autoscaler.ScaledObject {
	triggers := make([]keda.Trigger, len(o.Triggers))
	for i, trigger := range o.Triggers {
		triggers[i] = keda.Trigger(trigger)
	}
	return &autoscaler.ScaledObject{Settings: o.Settings, Annotations: o.Annotations, Triggers: triggers}
}
