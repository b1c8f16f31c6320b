package keda

import (
	"regexp"
	"strconv"
)

// The annotations with which a user steers KEDA.
const (
	Paused          = "autoscaling.keda.sh/paused"
	PausedReplicas  = "autoscaling.keda.sh/paused-replicas"
	PausedScaleIn   = "autoscaling.keda.sh/paused-scale-in"
	PausedScaleOut  = "autoscaling.keda.sh/paused-scale-out"
	ForceActivation = "autoscaling.keda.sh/force-activation"
	// TransferHPA lets a ScaledObject take over the HPA that it names.
	TransferHPA = "scaledobject.keda.sh/transfer-hpa-ownership"
)

// AnnotationKey matches the keys of KEDA's annotations.
var AnnotationKey = regexp.MustCompile(`^(autoscaling\.keda\.sh/.+|scaledobject\.keda\.sh/transfer-hpa-ownership|validations\.keda\.sh/hpa-ownership)$`)

// Annotations are those of a ScaledObject or a ScaledJob.
type Annotations map[string]string

// On reads a switch as KEDA does, which takes any value but false for true.
func (a Annotations) On(key string) bool {
	text, found := a[key]
	value, err := strconv.ParseBool(text)
	return found && (value || err != nil)
}
