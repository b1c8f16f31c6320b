package cpa

import (
	"math"
	"slices"
)

// Rule turns a cluster's size into a replica count, as CPA 1.11 does.
type Rule struct {
	// ByNodes and ByCores are nil where the rule does not use them. At least one is set.
	ByNodes, ByCores          Term
	PreventSinglePointFailure bool
	IncludeUnschedulableNodes bool
	// IgnoredKeys are the keys of a linear rule that were found in a ladder.
	IgnoredKeys []string
}

// Term gives the replica count for a number of nodes, or of cores. It is a Ladder or a Linear.
type Term interface {
	Replicas(count float64) float64
	canReachZero() bool
}

// Replicas returns the count for a cluster. CPA rounds the sum of the cores up, and so must the caller.
func (r *Rule) Replicas(nodes, cores float64) float64 {
	replicas := 0.0
	if r.ByNodes != nil {
		replicas = r.ByNodes.Replicas(nodes)
	}
	if r.ByCores != nil {
		replicas = max(replicas, r.ByCores.Replicas(cores))
	}
	if r.PreventSinglePointFailure && nodes > 1 {
		replicas = max(replicas, 2)
	}
	return replicas
}

// CanReachZero reports whether a cluster of some size gets no replicas.
// The larger term decides, so both must be able to.
func (r *Rule) CanReachZero() bool {
	return (r.ByNodes == nil || r.ByNodes.canReachZero()) && (r.ByCores == nil || r.ByCores.canReachZero())
}

// Ladder has at least one step, in rising order of threshold.
type Ladder []Step

// Step gives Replicas from Threshold nodes or cores up to the next step.
type Step struct{ Threshold, Replicas float64 }

// Replicas implements Term.
func (l Ladder) Replicas(count float64) float64 { return l.StepAt(count).Replicas }

// StepAt returns the last step that count reaches, or the first step if it reaches none.
func (l Ladder) StepAt(count float64) Step {
	reached := l[0]
	for _, step := range l {
		if step.Threshold <= count {
			reached = step
		}
	}
	return reached
}

func (l Ladder) canReachZero() bool {
	return slices.ContainsFunc(l, func(step Step) bool { return step.Replicas == 0 })
}

// Linear gives one replica for every PerReplica nodes or cores. Min is at least 1, and a Max of 0 is no limit.
type Linear struct{ PerReplica, Min, Max float64 }

// Replicas implements Term.
func (l Linear) Replicas(count float64) float64 {
	replicas := math.Ceil(count / l.PerReplica)
	if l.Max > 0 {
		replicas = min(replicas, l.Max)
	}
	return max(replicas, l.Min)
}

func (Linear) canReachZero() bool { return false }
