package traffic

import (
	"math"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/prometheus/common/model"

	"github.com/farscale/farscale/scaler/source/traffic/internal/histogram"
)

// result is one answer of Prometheus, indexed. Readings share it, so its contents never change.
type result struct {
	all   []*row
	byKey map[string][]*row
	// busyByWord has the rows with requests, by each word of their names.
	busyByWord func() map[string][]*row
	// probes are the parts that belong to no row. Each sample is also under the keys that its labels have.
	probes      map[part]model.Vector
	probesByKey map[probeKey]model.Vector
	// pods are those that serve every row.
	pods pods
	// hasRates says that some row has a rate.
	hasRates bool
	// lastMapped is a row that lately belonged to an object. It only says where to begin a search.
	lastMapped atomic.Pointer[row]
}

type probeKey struct {
	part
	key string
}

// row is the traffic under one of a controller's names, summed over its pods.
type row struct {
	labels model.Metric
	counts
	buckets histogram.Histogram
	// pods are those that serve this row, if the controller has separate gateways.
	pods pods
}

// counts are rates per second, and whether a counter has only just begun.
type counts struct {
	requests, errors         float64
	firstRequest, firstError bool
}

func (c *counts) add(other counts, fraction float64) {
	c.requests += fraction * other.requests
	c.errors += fraction * other.errors
	c.firstRequest = c.firstRequest || other.firstRequest
	c.firstError = c.firstError || other.firstError
}

func (c counts) idle() bool { return c.requests == 0 && !c.firstRequest }

// busierThan needs a clear difference, so that jitter between scrapes does not flip a choice.
func (c counts) busierThan(other counts) bool {
	return c.requests > 1.05*other.requests || (other.idle() && !c.idle())
}

func newResult(c controller, e *exports, answer model.Vector) *result {
	indexed := &result{byKey: map[string][]*row{}, probes: map[part]model.Vector{}, probesByKey: map[probeKey]model.Vector{}}
	indexed.busyByWord = sync.OnceValue(func() map[string][]*row { return indexByWord(e, indexed.all) })
	rows := map[string]*row{}
	// Two scrapes can store one name under different labels.
	rowOf := func(sample *model.Sample) *row {
		var id []byte
		for _, name := range e.labels {
			id = append(append(id, originalLabel(sample.Metric, name)...), model.SeparatorByte)
		}
		r := rows[string(id)]
		if r == nil {
			r = &row{labels: sample.Metric}
			rows[string(id)], indexed.all = r, append(indexed.all, r)
			for _, key := range c.keys(r.labels) {
				indexed.byKey[key] = append(indexed.byKey[key], r)
			}
		}
		return r
	}
	for _, sample := range answer {
		failed := sample.Metric[failedLabel] != ""
		switch name, value := part(sample.Metric[partLabel]), float64(sample.Value); name {
		case partRequests:
			r := rowOf(sample)
			if r.requests, indexed.hasRates = r.requests+value, true; failed {
				r.errors += value
			}
		case partFirstRequest:
			r := rowOf(sample)
			r.firstRequest, r.firstError = true, r.firstError || failed
		case partBuckets:
			if bound, err := strconv.ParseFloat(string(sample.Metric[model.BucketLabel]), 64); err == nil && !math.IsNaN(bound) {
				r := rowOf(sample)
				r.buckets = append(r.buckets, histogram.Bucket{Bound: bound, Requests: value})
			}
		case partPods:
			counted := &indexed.pods
			if e.separateGateways {
				counted = &rowOf(sample).pods
			}
			if state, err := strconv.Atoi(string(sample.Metric[podStateLabel])); err == nil && state >= 0 && state < len(counted) {
				counted[state] += int(value)
			}
		default:
			indexed.probes[name] = append(indexed.probes[name], sample)
			for _, key := range c.keys(sample.Metric) {
				indexed.probesByKey[probeKey{name, key}] = append(indexed.probesByKey[probeKey{name, key}], sample)
			}
		}
	}
	for _, r := range rows {
		r.buckets = r.buckets.Sorted()
	}
	return indexed
}

func (r *result) rows(key string) []*row { return r.byKey[key] }

func (r *result) has(key string) bool { return len(r.byKey[key]) > 0 }

func (r *result) found(name part) bool { return len(r.probes[name]) > 0 }

// number returns a part that is one number, and whether Prometheus had it.
func (r *result) number(name part) (float64, bool) {
	if !r.found(name) {
		return 0, false
	}
	return float64(r.probes[name][0].Value), true
}
