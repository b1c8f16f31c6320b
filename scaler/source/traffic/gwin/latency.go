package gwin

import (
	"context"
	"math"
	"strconv"
	"time"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/traffic/internal/histogram"
)

// latency returns a quantile over all of the workload's requests, in seconds.
func (r reading) latency(ctx context.Context, own []member) (source.Reading, error) {
	bins := map[float64]float64{}
	var at time.Time
	for _, b := range own {
		count, reported, err := r.addBins(ctx, b, bins)
		if err != nil {
			return source.Reading{}, err
		}
		if reported.IsZero() {
			rate, err := r.rate(ctx, b, requestsMetric)
			if err != nil {
				return source.Reading{}, err
			}
			if rate.Value > 0 {
				return source.Reading{}, fault.NoData("Yandex Monitoring has requests but no recent latency for the backend %s: widen window, or scale on requests", b)
			}
			reported = rate.At
		}
		if r.evidence != nil {
			r.evidence.Count(b.String(), source.Number(count)+" in its latency bins")
		}
		at = older(at, reported)
	}
	milliseconds, capped := histogram.FromBins(bins).Quantile(r.query.Quantile)
	if capped && milliseconds == 0 {
		return source.Reading{}, fault.NoData("Yandex Monitoring's latency bins for %s have no finite bound: scale on requests", r.query.object())
	}
	r.evidence.Stepf("quantile %v of the bins over %s, without the newest %s: %s ms", r.query.Quantile, r.query.Window, r.freshness.YandexDelay, source.Number(milliseconds))
	return source.Reading{Value: milliseconds / 1000, At: at}, nil
}

// addBins adds a backend's requests by their bin's upper bound in milliseconds, and returns the time
// of the newest point. When no point is recent, it adds nothing and returns the zero time.
func (r reading) addBins(ctx context.Context, b member, into map[float64]float64) (count float64, reported time.Time, err error) {
	series, err := r.seriesOf(ctx, b.group, latencyMetric)
	if err == nil {
		err = checkValues(b, series)
	}
	if err != nil {
		return 0, time.Time{}, err
	}
	bins := map[float64]float64{}
	for _, s := range series {
		if s.Labels["backend"] != b.Name || s.Labels["bin"] == total {
			continue
		}
		bound, err := strconv.ParseFloat(s.Labels["bin"], 64)
		if err != nil || math.IsNaN(bound) || bound < 0 {
			return 0, time.Time{}, fault.NoData("Yandex Monitoring has a latency bin %s, which is no number of milliseconds: scale on requests", fault.Quote(s.Labels["bin"]))
		}
		bins[bound] += sumOf(s.Points)
		if end := r.endOf(s.Points); r.recent(s.Points) && end.After(reported) {
			reported = end
		}
	}
	if !reported.IsZero() {
		for bound, requests := range bins {
			into[bound] += requests
			count += requests
		}
	}
	return count, reported, nil
}
