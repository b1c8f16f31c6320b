// Package histogram computes quantiles of latency, from Prometheus's buckets or Yandex Monitoring's bins.
package histogram

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// Histogram is cumulative, as in Prometheus: each bucket includes those below it.
type Histogram []Bucket

// Bucket has the number, or the rate, of the requests that took up to Bound.
type Bucket struct{ Bound, Requests float64 }

// FromBins takes requests by upper bound, where a bin does not include those below it.
func FromBins(bins map[float64]float64) Histogram {
	var h Histogram
	var sum float64
	for _, bound := range slices.Sorted(maps.Keys(bins)) {
		sum += bins[bound]
		h = append(h, Bucket{bound, sum})
	}
	return h
}

// Sorted sorts in place, and merges equal bounds, such as le="1" and le="1.0". It raises a bucket
// that is below the one before it, which rounding or a change of buckets can cause.
func (h Histogram) Sorted() Histogram {
	slices.SortFunc(h, func(a, b Bucket) int { return cmp.Compare(a.Bound, b.Bound) })
	merged := h[:0]
	for _, b := range h {
		if last := len(merged) - 1; last >= 0 && merged[last].Bound == b.Bound {
			merged[last].Requests += b.Requests
		} else {
			merged = append(merged, b)
		}
	}
	for i := 1; i < len(merged); i++ {
		merged[i].Requests = max(merged[i].Requests, merged[i-1].Requests)
	}
	return merged
}

// Complete reports whether a sorted histogram has a finite bucket and the +Inf one.
func (h Histogram) Complete() bool { return len(h) >= 2 && math.IsInf(h[len(h)-1].Bound, 1) }

// upTo returns the requests that are known to be within a bound.
func (h Histogram) upTo(bound float64) (requests float64) {
	for _, b := range h {
		if b.Bound <= bound {
			requests = b.Requests
		}
	}
	return requests
}

// Plus adds two sorted histograms, whose bounds may differ.
func (h Histogram) Plus(other Histogram) Histogram {
	sum := slices.Concat(h, other).Sorted()
	for i, b := range sum {
		sum[i].Requests = h.upTo(b.Bound) + other.upTo(b.Bound)
	}
	return sum
}

// Quantile interpolates in a sorted histogram as histogram_quantile() does, but is 0 with no requests.
// A quantile above the highest finite bound is capped at that bound, or at 0 if there is none.
func (h Histogram) Quantile(q float64) (value float64, capped bool) {
	rank := q * h.upTo(math.Inf(1))
	if rank == 0 || math.IsNaN(rank) {
		return rank, false
	}
	var below Bucket
	for _, b := range h {
		if math.IsInf(b.Bound, 1) {
			break
		}
		if b.Requests >= rank {
			return below.Bound + (b.Bound-below.Bound)*(rank-below.Requests)/(b.Requests-below.Requests), false
		}
		below = b
	}
	return below.Bound, true
}
