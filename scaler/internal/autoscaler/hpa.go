package autoscaler

import "time"

// HPA is the spec of an HPA, with the present values of its metrics.
type HPA struct {
	Metrics  []Metric
	Min, Max int32
	Up, Down Rules
}

// Bound applies the minimum and the maximum.
func (h HPA) Bound(count int32) int32 { return min(max(count, h.Min), h.Max) }

// Proposal is the metrics' joint answer, before the bounds.
type Proposal struct {
	Count int32
	// Winner is the index of the metric with the largest count, or -1.
	Winner int
	// Tolerated says that the winner is within the tolerance.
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
		count, tolerated := m.propose(c, tolerance{h.Down.Tolerance, h.Up.Tolerance})
		if p.Winner < 0 || count > p.Count {
			p = Proposal{Count: count, Winner: i, Tolerated: tolerated}
		}
	}
	if p.Winner < 0 || failed && p.Count < c.Spec {
		return Proposal{Count: c.Spec, Winner: p.Winner, Held: true}
	}
	return p
}

// follow takes a proposal through the stabilisation windows, the policies and the bounds.
// The reason names the last of them that changed it.
func (h *HPA) follow(past *history, now time.Duration, current int32, p Proposal) (count int32, reason Reason) {
	if p.Held {
		return current, MetricFailed
	}
	if count, reason = p.Count, MetricAsked; p.Tolerated {
		reason = WithinTolerance
	}
	limit := func(to int32, why Reason) {
		if to != count {
			count, reason = to, why
		}
	}
	limit(past.stabilise(h, now, current, count), Stabilised)
	limit(min(count, h.Max), AtMaximum)
	limit(max(count, h.Min), AtMinimum)
	if count > current {
		limit(min(count, past.reach(&h.Up, now, current, 1)), PolicyLimited)
	} else if count < current {
		limit(max(count, past.reach(&h.Down, now, current, -1)), PolicyLimited)
	}
	if count != current {
		past.scaled(h, now, current, count)
	}
	return count, reason
}

// maxSyncs bounds the time that Settle spends on a policy that moves by one pod.
const maxSyncs = 20_000

// Settle returns the counts that the target goes through, starting with its own, while the
// metrics stay as they are and status.replicas follows at once. A policy can leave it within
// the tolerance, short of the first proposal.
func (h HPA) Settle(c Counts) []int32 {
	path, p := []int32{c.Spec}, h.Propose(c)
	// A Value metric is meant to move with the count, so only its first answer is known.
	reconsider := p.Winner >= 0 && !h.Metrics[p.Winner].PerReadyPod
	var past history
	for sync := range time.Duration(maxSyncs) {
		next, _ := h.follow(&past, sync*DefaultSyncPeriod, c.Spec, p)
		if next == c.Spec {
			if want := h.Bound(p.Count); p.Held || want == next || want > next && h.Up.Disabled() || want < next && h.Down.Disabled() {
				return path
			}
			continue
		}
		path = append(path, next)
		if c.Spec = next; c.Status != 0 {
			c.Status = next
		}
		if reconsider {
			p = h.Propose(c)
		}
	}
	if want := h.Bound(p.Count); want != c.Spec {
		path = append(path, want)
	}
	return path
}
