package engine

import (
	"fmt"
	"strconv"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/farscale/farscale/scaler/internal/autoscaler"
	"github.com/farscale/farscale/scaler/internal/target"
	"github.com/farscale/farscale/scaler/source"
)

// bridgeInFormula passes an estimate on, since no number is known to hold a formula's result.
func (l *loop) bridgeInFormula(reading source.Reading) (float64, error) {
	gap, value := reading.Gap, reading.Value
	term, err := autoscaler.TermOf(target.Model(l.object), l.name, l.counts.Spec)
	known := err == nil && l.name != "" // KEDA refuses any other formula.
	switch {
	case gap.Kind < source.Estimated && known && gap.AtLeast > 0 && term.Raises(gap.AtLeast):
		return gap.AtLeast, nil
	case gap.Kind < source.Estimated:
		return 0, gap.Cause
	case value <= gap.AtLeast || !known || !term.AddsTo(l.target*float64(l.counts.Spec)):
	case gap.AtLeast > 0:
		value -= gap.NotServing
	case l.counts.Spec > 1: // A target that has just woken has no sample yet, and the other triggers must be able to raise it.
		return 0, fmt.Errorf("%w; the count holds by this error, because the formula would add to any value that holds it: combine the triggers with max()", gap.Cause)
	}
	if l.adoptsSurge(value) {
		return 0, l.cannotHold(gap.Cause)
	}
	return value, nil
}

// adoptsSurge reports whether the HPA would take status.replicas for a value. A formula
// usually either divides the value by the trigger's target, or leaves that to its own.
func (l *loop) adoptsSurge(value float64) bool {
	modifiers, targets := l.object.Advanced.ScalingModifiers, []float64{l.target}
	if own, err := strconv.ParseFloat(modifiers.Target, 64); err == nil && own >= source.MinTarget {
		targets = append(targets, own)
	}
	composite := *l
	composite.perReadyPod = modifiers.MetricType == autoscalingv2.ValueMetricType
	for _, composite.target = range targets {
		if l.counts.Spec > 0 && composite.chooses(value) > max(l.counts.Spec, composite.asks(value)) {
			return true
		}
	}
	return false
}
