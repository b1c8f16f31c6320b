package autoscaler

import (
	"cmp"
	"math"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
)

// The defaults of the controller manager, whose flags cannot be read.
const (
	DefaultTolerance       = 0.1
	DefaultSyncPeriod      = 15 * time.Second
	DefaultDownscaleWindow = 5 * time.Minute
)

// Rules are the behaviour for scaling up, or down.
type Rules struct {
	Tolerance float64
	// Window is the stabilisation in seconds, or nil for the cluster's default.
	Window *int32
	Select autoscalingv2.ScalingPolicySelect
	// policies is nil in an HPA with no behavior.
	policies []autoscalingv2.HPAScalingPolicy
}

// RulesOf fills in the API's defaults, which differ from those of an HPA with no behavior.
func RulesOf(behavior *autoscalingv2.HorizontalPodAutoscalerBehavior) (up, down Rules) {
	up = Rules{Tolerance: DefaultTolerance, Window: new(int32(0))}
	down = Rules{Tolerance: DefaultTolerance}
	if behavior != nil {
		all := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PercentScalingPolicy, Value: 100, PeriodSeconds: 15}
		up.policies = []autoscalingv2.HPAScalingPolicy{{Type: autoscalingv2.PodsScalingPolicy, Value: 4, PeriodSeconds: 15}, all}
		down.policies = []autoscalingv2.HPAScalingPolicy{all}
		up.apply(behavior.ScaleUp)
		down.apply(behavior.ScaleDown)
	}
	return up, down
}

func (r *Rules) apply(rules *autoscalingv2.HPAScalingRules) {
	if rules == nil {
		return
	}
	r.Window = cmp.Or(rules.StabilizationWindowSeconds, r.Window)
	if rules.Tolerance != nil {
		r.Tolerance = rules.Tolerance.AsApproximateFloat64()
	}
	if rules.SelectPolicy != nil {
		r.Select = *rules.SelectPolicy
	}
	if len(rules.Policies) > 0 {
		r.policies = rules.Policies
	}
}

// Disabled reports whether the HPA never scales in this direction.
func (r *Rules) Disabled() bool { return r.Select == autoscalingv2.DisabledPolicySelect }

func (r *Rules) window() time.Duration {
	if r.Window == nil {
		return DefaultDownscaleWindow
	}
	return seconds(*r.Window)
}

func (r *Rules) longestPeriod() (longest time.Duration) {
	for _, policy := range r.policies {
		longest = max(longest, seconds(policy.PeriodSeconds))
	}
	return longest
}

func seconds(count int32) time.Duration { return time.Duration(count) * time.Second }

// history is what the HPA controller remembers of one HPA.
type history struct {
	recommendations []record
	// ups and downs are the HPA's own changes, as the replicas added. Those of KEDA are not among them.
	ups, downs []record
}

type record struct {
	at    time.Duration
	count int32
}

// within leaves out a record that is exactly one period old, because a real sync is always a little late.
func (r record) within(period, now time.Duration) bool { return r.at > now-period }

// stabilise records a recommendation, and returns the count that the windows allow.
func (past *history) stabilise(h *HPA, now time.Duration, current, recommended int32) int32 {
	up, down := h.Up.window(), h.Down.window()
	lowest, highest, expired := recommended, recommended, 0
	for i, r := range past.recommendations {
		if r.within(up, now) {
			lowest = min(lowest, r.count)
		}
		if r.within(down, now) {
			highest = max(highest, r.count)
		}
		if !r.within(max(up, down), now) {
			expired = i + 1
		}
	}
	kept := past.recommendations[expired:]
	if last := len(kept) - 1; last >= 0 && kept[last].count == recommended {
		kept = kept[:last] // Of equal recommendations in a row, only the newest matters.
	}
	past.recommendations = append(kept, record{now, recommended})

	if h.Up.policies == nil {
		// With no behavior, the highest recent recommendation wins even above the current count.
		return highest
	}
	return min(max(current, lowest), highest)
}

// reach returns how far the policies let the count move now. The sign is 1 for up, and -1 for down.
func (past *history) reach(r *Rules, now time.Duration, current int32, sign float64) int32 {
	switch {
	case r.Disabled():
		return current
	case r.policies == nil && sign > 0:
		return CountOf(max(2*float64(current), 4))
	case r.policies == nil:
		return 0
	}
	var change float64
	for i, policy := range r.policies {
		start := float64(current) - past.added(seconds(policy.PeriodSeconds), now)
		step := sign*(start-float64(current)) + float64(policy.Value)
		if policy.Type == autoscalingv2.PercentScalingPolicy {
			step = math.Ceil(sign*start*(1+sign*float64(policy.Value)/100)) - sign*float64(current)
		}
		if i == 0 || (step < change) == (r.Select == autoscalingv2.MinChangePolicySelect) {
			change = step
		}
	}
	return CountOf(float64(current) + sign*max(change, 0))
}

// added returns by how much the HPA has raised the count within a period, less what it has removed.
func (past *history) added(period, now time.Duration) (sum float64) {
	for _, changes := range [...][]record{past.ups, past.downs} {
		for _, change := range changes {
			if change.within(period, now) {
				sum += float64(change.count)
			}
		}
	}
	return sum
}

// scaled records a change. Like the HPA, it overwrites the last record that the policies of
// that direction no longer need, although a longer policy of the other direction may.
func (past *history) scaled(h *HPA, now time.Duration, from, to int32) {
	rules, changes := &h.Up, &past.ups
	if to < from {
		rules, changes = &h.Down, &past.downs
	}
	if rules.policies == nil {
		return
	}
	longest := rules.longestPeriod()
	for i, change := range slices.Backward(*changes) {
		if !change.within(longest, now) {
			(*changes)[i] = record{now, to - from}
			return
		}
	}
	*changes = append(*changes, record{now, to - from})
}
