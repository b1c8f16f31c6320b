package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/autoscaler"
	"github.com/farscale/farscale/scaler/internal/keda"
	"github.com/farscale/farscale/scaler/internal/target"
	"github.com/farscale/farscale/scaler/source"
)

// decide follows KEDA, which pauses, wakes and idles the target, and then the HPA.
// It returns nil when the count cannot be known.
func (x *explanation) decide() *int32 {
	o, t := x.object, x.target
	var readyPods *int32
	if slices.ContainsFunc(x.readings, func(r *reading) bool { return r.metric().PerReadyPod }) {
		if readyPods = t.ReadyPods; t.PodsErr != nil {
			x.unchecked("the number of ready pods", "pods", t.PodsErr)
		}
	}
	if !o.HasFormula() {
		for _, r := range x.readings {
			r.ask(readyPods)
		}
	}

	if count, stopped := x.stopped(); stopped {
		return count
	}
	if o.HasFormula() {
		x.stepf("the formula %s decides from these values, in place of the triggers' targets", fault.Quote(o.Advanced.ScalingModifiers.Formula))
		x.noteLastChoice()
		return nil
	}
	if x.noteOtherScalers(); len(x.readings) == 0 {
		return nil
	}
	h := x.hpa()
	start, settled := x.wakeOrRest(h)
	if settled {
		return start
	}
	if x.refusal != "" {
		x.stepf("the HPA reads no metric, since %s", x.refusal)
		x.report.AtLeast = false
		return start
	}
	if slices.ContainsFunc(x.readings, func(r *reading) bool { return r.err == nil && r.asks == nil }) {
		x.stepf("metricType Value multiplies by the number of ready pods, and none was found")
		return nil
	}

	c := autoscaler.Counts{ReadyPods: *cmp.Or(readyPods, new(int32(0)))}
	if start == nil {
		return x.fromUnknownCount(h, c)
	}
	c.Spec, c.Status = *start, *start
	if t.replicas != nil && *start == *t.replicas {
		c.Status = t.reported
	}
	h.Metrics = x.metrics(c)
	return new(x.follow(h, c))
}

// stopped reports what keeps KEDA from acting at all.
func (x *explanation) stopped() (count *int32, stopped bool) {
	o, t := x.object, x.target
	text, pinned := o.Annotations[keda.PausedReplicas]
	pin, err := strconv.ParseInt(text, 10, 32)
	switch {
	case t.noScale || t.missing != nil && !o.HandWritten():
		x.stepf("KEDA cannot scale %s, and makes no HPA", o.ScaleTargetRef)
	case o.MinReplicaCount > o.MaxReplicas():
		x.find(source.Error, "InvalidBounds", inSpec(fmt.Sprintf("maxReplicaCount: %d", o.MinReplicaCount)),
			"minReplicaCount %d is above maxReplicaCount %d, so KEDA refuses the ScaledObject", o.MinReplicaCount, o.MaxReplicas())
	case pinned && err == nil:
		x.stepf("%s pins the count at %d", keda.PausedReplicas, pin)
		return new(int32(pin)), true
	case pinned:
		x.stepf("%s is %s, which is no count, so KEDA does nothing", keda.PausedReplicas, fault.Quote(text))
	case o.Annotations.On(keda.Paused):
		x.stepf("%s keeps the count as it is", keda.Paused)
	case slices.ContainsFunc(x.readings, (*reading).typeIsRefused):
		x.stepf("KEDA refuses the metricType, and makes no HPA")
	case t.Object != nil && t.replicas == nil && !t.Object.HandWritten() && (t.defined != nil || t.Behind != nil):
		x.stepf("%s states no count, so its /scale cannot be read", o.ScaleTargetRef)
	default:
		return nil, false
	}
	return t.replicas, true
}

func (x *explanation) noteOtherScalers() {
	var others []string
	for i, trigger := range x.object.Triggers {
		if !trigger.IsFarscale() {
			others = append(others, fmt.Sprintf("trigger %d (%s)", i+1, trigger.Type))
		}
	}
	switch {
	case len(x.readings) == 0:
		x.stepf("no trigger is farscale's: one has type external or external-push, and a source key")
	case len(others) > 0:
		x.report.AtLeast = true
		x.stepf("another scaler has a say too, and the largest count wins: %s", fault.List(others))
	default:
		return
	}
	x.noteLastChoice()
}

func (x *explanation) noteLastChoice() {
	if x.own != nil && x.own.Desired > 0 && !x.object.HandWritten() {
		x.stepf("HPA %s last chose %d", x.own.Name, x.own.Desired)
	}
}

// hpa returns the HPA that KEDA makes, without its metrics.
func (x *explanation) hpa() autoscaler.HPA {
	o := x.object
	behavior := o.Advanced.HPA.Behavior
	if o.Annotations.On(keda.PausedScaleIn) || o.Annotations.On(keda.PausedScaleOut) {
		behavior = cmp.Or(behavior, &autoscalingv2.HorizontalPodAutoscalerBehavior{})
	}
	h := autoscaler.HPA{Min: max(o.MinReplicaCount, 1), Max: o.MaxReplicas()}
	h.Up, h.Down = autoscaler.RulesOf(behavior)
	if x.toleranceIsDropped() {
		h.Up.Tolerance, h.Down.Tolerance = autoscaler.DefaultTolerance, autoscaler.DefaultTolerance
	}
	if o.Annotations.On(keda.PausedScaleOut) {
		h.Up.Select = autoscalingv2.DisabledPolicySelect
	}
	if o.Annotations.On(keda.PausedScaleIn) {
		h.Down.Select = autoscalingv2.DisabledPolicySelect
	}
	return h
}

// toleranceIsDropped reports an API server without the gate HPAConfigurableTolerance,
// which takes the field out of the HPA in silence.
func (x *explanation) toleranceIsDropped() bool {
	return target.HasTolerance(x.object.Advanced.HPA.Behavior) && !x.object.HandWritten() && x.own != nil && !x.own.HasTolerance
}

// wakeOrRest is KEDA's part. It returns the count from which the HPA goes on, or the settled one.
func (x *explanation) wakeOrRest(h autoscaler.HPA) (count *int32, settled bool) {
	o, now := x.object, x.target.replicas
	failing := slices.ContainsFunc(x.readings, func(r *reading) bool { return r.err != nil })
	active := slices.ContainsFunc(x.readings, func(r *reading) bool { return r.Active }) || failing && o.FallsBack() || o.Annotations.On(keda.ForceActivation)
	resting, rests := o.InactiveCount()

	switch {
	case !active && !failing && rests && (now == nil || *now > resting && !o.Annotations.On(keda.PausedScaleIn)):
		x.stepf("no trigger of farscale's is active, so KEDA scales to %d after a cooldown of %s", resting, short(o.Cooldown()))
		return &resting, true
	case now == nil:
		return nil, false
	case *now == 0 && active && o.Annotations.On(keda.PausedScaleOut):
		x.stepf("%s keeps the target at 0", keda.PausedScaleOut)
		return now, true
	case *now == 0 && !active && (rests || failing):
		x.stepf("no trigger of farscale's is active, so the target stays at 0")
		return now, true
	case *now == 0:
		x.stepf("KEDA wakes the target, from 0 to %d", h.Min)
		return &h.Min, false
	case *now != h.Bound(*now):
		x.stepf("%d is outside the bounds of %d to %d, so the count first goes to %d", *now, h.Min, h.Max, h.Bound(*now))
		return new(h.Bound(*now)), false
	}
	return now, false
}

// metrics returns what the HPA gets for each reading, once any fallback has started.
func (x *explanation) metrics(c autoscaler.Counts) []autoscaler.Metric {
	metrics := make([]autoscaler.Metric, len(x.readings))
	for i, r := range x.readings {
		m := r.metric()
		m.Failed = r.err != nil && (!x.object.FallsBack() || m.PerReadyPod && c.ReadyPods == 0)
		if f := x.object.Fallback; r.err != nil && !m.Failed {
			count := f.Count(c.Spec)
			x.stepf("%s fails, so after %d failures in a row KEDA's fallback asks for %d", r, f.FailureThreshold+1, count)
			if m.Value = m.Target * float64(count); m.PerReadyPod {
				m.Value = float64(int64(m.Value / float64(c.ReadyPods)))
			}
		}
		metrics[i] = m
	}
	return metrics
}

// fromUnknownCount can apply only the bounds.
func (x *explanation) fromUnknownCount(h autoscaler.HPA, c autoscaler.Counts) *int32 {
	if slices.ContainsFunc(x.readings, func(r *reading) bool { return r.err != nil }) {
		x.stepf("while a trigger fails, the count depends on the current one, which is unknown")
		return nil
	}
	h.Metrics = x.metrics(c)
	p := h.Propose(c)
	x.tellProposal(h, c, p)
	x.stepf("the current count is unknown, so the HPA's tolerance is left aside")
	return new(h.Bound(p.Count))
}

// short drops the zeros from 5m0s.
func short(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
