package traffic

import (
	"math"
	"strconv"

	"github.com/prometheus/common/model"

	"github.com/farscale/farscale/scaler/source/traffic/internal/histogram"
)

// result is one answer of Prometheus, indexed. Readings share it, so it never changes.
type result struct {
	byKey map[string][]*row
	// probes are the parts that belong to no row.
	probes map[part]model.Vector
	// hasRates says that some row has a rate, which takes two scrapes.
	hasRates bool
}

// row is the traffic under one of a controller's names, summed over its pods.
type row struct {
	labels model.Metric
	counts
	buckets histogram.Histogram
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

func newResult(c controller, answer model.Vector) *result {
	indexed := &result{byKey: map[string][]*row{}, probes: map[part]model.Vector{}}
	rows := map[string]*row{}
	names := c.exports().labels
	rowOf := func(sample *model.Sample) *row {
		var id []byte
		for _, name := range names {
			id = append(append(id, sample.Metric[model.LabelName(name)]...), model.SeparatorByte)
		}
		r := rows[string(id)]
		if r == nil {
			r = &row{labels: sample.Metric}
			rows[string(id)] = r
			for _, key := range c.keys(r.labels) {
				indexed.byKey[key] = append(indexed.byKey[key], r)
			}
		}
		return r
	}
	for _, sample := range answer {
		switch name, value := part(sample.Metric[partLabel]), float64(sample.Value); name {
		case partRequests:
			rowOf(sample).requests, indexed.hasRates = value, true
		case partErrors:
			rowOf(sample).errors = value
		case partFirstRequest:
			rowOf(sample).firstRequest = true
		case partFirstError:
			rowOf(sample).firstError = true
		case partBuckets:
			if bound, err := strconv.ParseFloat(string(sample.Metric[model.BucketLabel]), 64); err == nil && !math.IsNaN(bound) {
				r := rowOf(sample)
				r.buckets = append(r.buckets, histogram.Bucket{Bound: bound, Requests: value})
			}
		default:
			indexed.probes[name] = append(indexed.probes[name], sample)
		}
	}
	for _, r := range rows {
		r.buckets = r.buckets.Sorted()
	}
	return indexed
}

func (r *result) rows(key string) []*row { return r.byKey[key] }

func (r *result) has(key string) bool { return len(r.byKey[key]) > 0 }

// number returns a part that is one number, and whether Prometheus had it.
func (r *result) number(name part) (float64, bool) {
	if len(r.probes[name]) == 0 {
		return 0, false
	}
	return float64(r.probes[name][0].Value), true
}
