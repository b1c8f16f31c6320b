package diagnose

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/autoscaler"
	"github.com/farscale/farscale/scaler/internal/keda"
	"github.com/farscale/farscale/scaler/internal/target"
	"github.com/farscale/farscale/scaler/source"
)

// decide puts into words what the model says of KEDA, and then of the HPA.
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
	h, c := x.hpa(), autoscaler.Counts{ReadyPods: *cmp.Or(readyPods, new(int32(0)))}
	start, settled := x.wakeOrRest(h, c)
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
	pause, pinned := x.model.Pause()
	bounds := x.model.CheckBounds()
	switch {
	case o.Target.Name == "":
		x.stepf("KEDA has no target to scale, and makes no HPA")
	case t.noScale || t.missing != nil && !o.HandWritten():
		x.stepf("KEDA cannot scale %s, and makes no HPA", o.ScaleTargetRef)
	case errors.Is(bounds, autoscaler.ErrMinAboveMax):
		x.find(source.Error, "InvalidBounds", inSpec(fmt.Sprintf("maxReplicaCount: %d", o.MinReplicaCount)),
			"minReplicaCount %d is above maxReplicaCount %d, so KEDA refuses the ScaledObject", o.MinReplicaCount, o.MaxReplicas())
	case errors.Is(bounds, autoscaler.ErrIdleNotBelowMin):
		x.find(source.Error, "InvalidBounds", inSpec(fmt.Sprintf("minReplicaCount: %d\n  idleReplicaCount: null", min(*o.IdleReplicaCount, o.MaxReplicas()))),
			"idleReplicaCount %d is not below minReplicaCount %d, so KEDA refuses the ScaledObject", *o.IdleReplicaCount, o.MinReplicaCount)
	case pinned != nil:
		x.stepf("%s pins the count at %d", pause, *pinned)
		return pinned, true
	case pause == keda.PausedReplicas:
		x.stepf("%s is %s, which is no count, so KEDA does nothing", pause, fault.Quote(o.Annotations[pause]))
	case pause != "":
		x.stepf("%s keeps the count as it is", pause)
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
	return x.model.HPA(autoscaler.Cluster{DropsTolerance: x.toleranceIsDropped()})
}

// toleranceIsDropped reports an API server without the gate HPAConfigurableTolerance,
// which removes the field from the HPA without an error.
func (x *explanation) toleranceIsDropped() bool {
	return target.HasTolerance(x.object.Advanced.HPA.Behavior) && !x.object.HandWritten() && x.own != nil && !x.own.HasTolerance
}

// wakeOrRest tells KEDA's part. It returns the count from which the HPA goes on,
// or the final count if the HPA has no part.
func (x *explanation) wakeOrRest(h autoscaler.HPA, c autoscaler.Counts) (count *int32, settled bool) {
	now := x.target.replicas
	// An unknown count is taken for a high one, which KEDA can only lower.
	current := *cmp.Or(now, new(int32(math.MaxInt32)))
	next, reason := x.model.React(current, x.activity(c))
	switch {
	case reason == autoscaler.Deactivated:
		x.stepf("no trigger of farscale's is active, so KEDA scales to %d after a cooldown of %s", next, short(x.object.Cooldown()))
		return &next, true
	case now == nil && reason == autoscaler.Paused:
		x.stepf("no trigger of farscale's is active, but %s keeps the current count, which is unknown", keda.PausedScaleIn)
		return nil, true
	case now == nil:
		return nil, false
	case next == 0 && reason == autoscaler.Paused:
		x.stepf("%s keeps the target at 0", keda.PausedScaleOut)
		return now, true
	case next == 0:
		x.stepf("no trigger of farscale's is active, so the target stays at 0")
		return now, true
	case current == 0:
		x.stepf("KEDA wakes the target, from 0 to %d", next)
		return &next, false
	case current != h.Bound(current):
		x.stepf("%d is outside the bounds of %d to %d, so the count first goes to %d", current, h.Min, h.Max, h.Bound(current))
		return new(h.Bound(current)), false
	}
	return now, false
}

// lasting returns what the HPA gets for a reading, once any fallback has started.
func (x *explanation) lasting(r *reading, c autoscaler.Counts) (m autoscaler.Metric, fallback bool) {
	m = r.metric()
	m.Failed = r.err != nil
	return x.model.Lasting(m, c)
}

// activity returns what KEDA's polls find, once any fallback has started.
func (x *explanation) activity(c autoscaler.Counts) (a autoscaler.Activity) {
	for _, r := range x.readings {
		m, fallback := x.lasting(r, c)
		a.Active, a.Failing = a.Active || r.Active || fallback, a.Failing || m.Failed
	}
	return a
}

// metrics returns the HPA's metrics, and tells of each fallback.
func (x *explanation) metrics(c autoscaler.Counts) []autoscaler.Metric {
	metrics := make([]autoscaler.Metric, len(x.readings))
	for i, r := range x.readings {
		m, fallback := x.lasting(r, c)
		if f := x.object.Fallback; fallback {
			x.stepf("%s fails, so after %d failures in a row KEDA's fallback asks for %d", r, f.FailureThreshold+1, f.Count(c.Spec))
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
