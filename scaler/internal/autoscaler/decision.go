package autoscaler

import "time"

// Decision is the outcome of one poll, push or sync. To equals From if it changes nothing.
type Decision struct {
	At       time.Duration
	From, To int32
	Reason   Reason
	// ByHPA is true for a sync, and false for what KEDA does itself.
	ByHPA bool
	// Asked is the count that the HPA's metrics propose, or From if they propose none.
	Asked int32
	// Trigger is the index of the trigger, or of the plain HPA's metric, that asks for the most.
	// It is -1 if there is none, and for a formula.
	Trigger int
	// Failing says that a trigger failed, and Fallback that KEDA put its fallback in place of a failure.
	Failing, Fallback bool
}

// Reason says why the count is what it is.
type Reason string

// KEDA's reasons.
const (
	// Activated takes an active target from zero, or from its idle count, to the minimum.
	Activated Reason = "Activated"
	// Deactivated takes an inactive target to zero, or to its idle count.
	Deactivated Reason = "Deactivated"
	// CoolingDown is an inactive target whose cooldown has not passed.
	CoolingDown Reason = "CoolingDown"
	// Active and Inactive leave the count to the HPA. The HPA, too, gives Inactive for a target at zero.
	Active   Reason = "Active"
	Inactive Reason = "Inactive"
	// Paused is any of the pause annotations, where it stops KEDA itself.
	Paused Reason = "Paused"
)

// The HPA's reasons. KEDA also gives MetricFailed and AtMinimum.
const (
	// MetricAsked is the count that a metric asks for.
	MetricAsked Reason = "MetricAsked"
	// WithinTolerance changes the count only if the HPA adopts status.replicas.
	WithinTolerance Reason = "WithinTolerance"
	// MetricFailed holds the count.
	MetricFailed Reason = "MetricFailed"
	// Stabilised is a recommendation from earlier in a stabilisation window.
	Stabilised Reason = "Stabilised"
	// PolicyLimited is as far as the scaling policies go for now.
	PolicyLimited Reason = "PolicyLimited"
	AtMinimum     Reason = "AtMinimum"
	AtMaximum     Reason = "AtMaximum"
)
