// Package autoscaler models what KEDA and the HPA decide. It knows nothing of farscale.
package autoscaler

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
)

// This file is the HPA's arithmetic for external metrics, down to the order of its
// floating-point operations, which decides the count at the edge of the tolerance.

// DefaultTolerance is the controller manager's, whose flags cannot be read.
const DefaultTolerance = 0.1

// Metric is in thousandths, as KEDA passes it on.
type Metric struct {
	Value, Target float64
	// PerReadyPod is metricType Value.
	PerReadyPod bool
	// Failed says that the HPA gets an error in place of the value.
	Failed bool
}

// Milli rounds as KEDA does, by printing three decimals.
func Milli(value float64) float64 {
	thousandths, _ := strconv.ParseFloat(strings.Replace(strconv.FormatFloat(value, 'f', 3, 64), ".", "", 1), 64)
	return thousandths
}

// CountOf rounds a value up to a replica count.
func CountOf(value float64) int32 { return int32(max(0, min(math.Ceil(value), math.MaxInt32))) }

// Asks returns the count that the metric asks for, before any tolerance.
func (m Metric) Asks(readyPods int32) int32 {
	if m.PerReadyPod {
		return CountOf(m.Value / m.Target * float64(readyPods))
	}
	return CountOf(m.Value / m.Target)
}

// Counts are what the HPA knows of its target.
type Counts struct{ Spec, Status, ReadyPods int32 }

// basis is the count that a metric is compared with, and that stays within the tolerance.
func (m Metric) basis(c Counts) int32 {
	if m.PerReadyPod {
		return c.Spec
	}
	return c.Status
}

// Ratio is what the HPA compares with its tolerance.
func (m Metric) Ratio(c Counts) float64 {
	if m.PerReadyPod {
		return m.Value / m.Target
	}
	return m.Value / (m.Target * float64(c.Status))
}

// HPA is the spec of an HPA.
type HPA struct {
	Metrics  []Metric
	Min, Max int32
	Up, Down Rules
}

// Rules are the behaviour for scaling up, or down.
type Rules struct {
	Tolerance float64
	// Window is the stabilisation in seconds, or nil for the cluster's default.
	Window   *int32
	policies []autoscalingv2.HPAScalingPolicy
	Select   autoscalingv2.ScalingPolicySelect
}

// RulesOf fills in the API's defaults, which differ from those of an HPA with no behavior.
func RulesOf(behavior *autoscalingv2.HorizontalPodAutoscalerBehavior) (up, down Rules) {
	double := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PercentScalingPolicy, Value: 100}
	up = Rules{Tolerance: DefaultTolerance, Window: new(int32(0))}
	down = Rules{Tolerance: DefaultTolerance, policies: []autoscalingv2.HPAScalingPolicy{double}}
	if behavior != nil {
		up.policies = []autoscalingv2.HPAScalingPolicy{{Type: autoscalingv2.PodsScalingPolicy, Value: 4}, double}
		up.apply(behavior.ScaleUp)
		down.apply(behavior.ScaleDown)
	}
	return up, down
}

func (d *Rules) apply(rules *autoscalingv2.HPAScalingRules) {
	if rules == nil {
		return
	}
	d.Window = cmp.Or(rules.StabilizationWindowSeconds, d.Window)
	if rules.Tolerance != nil {
		d.Tolerance = rules.Tolerance.AsApproximateFloat64()
	}
	if rules.SelectPolicy != nil {
		d.Select = *rules.SelectPolicy
	}
	if len(rules.Policies) > 0 {
		d.policies = rules.Policies
	}
}

// reach returns how far the count may move in one period; sign is 1 or -1.
func (d Rules) reach(from int32, sign float64) int32 {
	switch {
	case d.Select == autoscalingv2.DisabledPolicySelect:
		return from
	case d.policies == nil:
		return CountOf(max(2*float64(from), 4))
	}
	var change float64
	for i, policy := range d.policies {
		step := float64(policy.Value)
		if policy.Type == autoscalingv2.PercentScalingPolicy {
			step = math.Ceil(sign*float64(from)*(1+sign*step/100)) - sign*float64(from)
		}
		if i == 0 || (step < change) == (d.Select == autoscalingv2.MinChangePolicySelect) {
			change = step
		}
	}
	return CountOf(float64(from) + sign*change)
}

func (h HPA) tolerates(m Metric, c Counts) bool {
	ratio := m.Ratio(c)
	return 1-h.Down.Tolerance <= ratio && ratio <= 1+h.Up.Tolerance
}

// Bound applies the minimum and the maximum.
func (h HPA) Bound(count int32) int32 { return min(max(count, h.Min), h.Max) }

// Proposal is the metrics' joint answer, before the bounds.
type Proposal struct {
	Count int32
	// Winner is the index of the metric with the largest count, or -1.
	Winner    int
	Tolerated bool
	// Held says that a failing metric keeps the count.
	Held bool
}

// Propose returns what the metrics ask for together.
func (h HPA) Propose(c Counts) Proposal {
	p, failed := Proposal{Winner: -1}, false
	for i, m := range h.Metrics {
		if m.Failed {
			failed = true
			continue
		}
		count, tolerated := m.Asks(c.ReadyPods), h.tolerates(m, c)
		if tolerated {
			count = m.basis(c)
		}
		if p.Winner < 0 || count > p.Count {
			p = Proposal{Count: count, Winner: i, Tolerated: tolerated}
		}
	}
	if p.Winner < 0 || failed && p.Count < c.Spec {
		return Proposal{Count: c.Spec, Winner: p.Winner, Held: true}
	}
	return p
}

// maxMoves bounds the walk of a policy that moves by one pod.
const maxMoves = 10_000

// Settle returns the counts that the target goes through, starting with its own,
// while the metrics stay as they are. A policy can leave it within the tolerance,
// short of the first proposal.
func (h HPA) Settle(c Counts) []int32 {
	path := []int32{c.Spec}
	first := h.Propose(c)
	// A Value metric is meant to move with the count, so only its first answer is known.
	reconsider := first.Winner >= 0 && !h.Metrics[first.Winner].PerReadyPod
	for want := h.Bound(first.Count); want != c.Spec; {
		next := min(max(want, h.Down.reach(c.Spec, -1)), h.Up.reach(c.Spec, 1))
		if next == c.Spec {
			break
		}
		if len(path) == maxMoves {
			next = want
		}
		if path = append(path, next); next == want {
			break
		}
		if c.Spec = next; c.Status != 0 {
			c.Status = next
		}
		if reconsider {
			want = h.Bound(h.Propose(c).Count)
		}
	}
	return path
}
