package promql

import (
	"context"
	"encoding/json"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/util/annotations"
)

// period is a stretch of a history, in seconds. It includes from, and not to.
type period struct{ from, to int }

// A history runs from 0 to end.
const end = 3600

var always = period{0, end}

func (p period) has(second int) bool { return p.from <= second && second < p.to }

// target is scraped at offset, and then at every interval.
type target struct {
	namespace, cluster, instance string
	interval, offset             int
	// discovered is when service discovery lists it, loaded is when it exports the
	// counter jobs, and failing is when its scrapes fail.
	discovered, loaded, failing period
}

// history is what a Prometheus stores when it scrapes the targets, except during an outage.
type history struct {
	targets []target
	outage  period
}

func (h history) series() (all []promql.Series) {
	for _, t := range h.targets {
		named := func(name string) promql.Series {
			return promql.Series{Metric: labels.FromStrings("__name__", name, "job", "pods", "instance", t.instance, "namespace", t.namespace, "cluster", t.cluster)}
		}
		up, jobs := named("up"), named("jobs")
		for second := t.offset; second < end; second += t.interval {
			if h.outage.has(second) {
				continue
			}
			succeeds := t.discovered.has(second) && !t.failing.has(second)
			record(&up, second, t.discovered.has(second), map[bool]float64{true: 1}[succeeds])
			record(&jobs, second, succeeds && t.loaded.has(second), float64(second))
		}
		all = append(all, up, jobs)
	}
	return all
}

// record adds a sample, or the stale marker that ends a series.
func record(series *promql.Series, second int, present bool, sample float64) {
	if !present {
		if n := len(series.Floats); n == 0 || value.IsStaleNaN(series.Floats[n-1].F) {
			return
		}
		sample = math.Float64frombits(value.StaleNaN)
	}
	series.Floats = append(series.Floats, promql.FPoint{T: 1000 * int64(second), F: sample})
}

// replay answers queries on a history with the engine of Prometheus 3, at a time that the test sets.
type replay struct {
	url string

	mu     sync.Mutex
	series []promql.Series
	now    int
	// selected has, for each query so far, the number of up series that it read.
	selected []int
}

func newReplay(t *testing.T, h history) *replay {
	r := &replay{series: h.series()}
	engine := promql.NewEngine(promql.EngineOpts{
		MaxSamples: 1e6, Timeout: time.Minute, EnableAtModifier: true, Parser: parser.NewParser(parser.Options{}),
	})
	data := &storage.MockQueryable{MockQuerier: &storage.MockQuerier{SelectMockFunction: r.selectSeries}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.selected = append(r.selected, 0)
		query, err := engine.NewInstantQuery(context.Background(), data, nil, request.FormValue("query"), time.Unix(int64(r.now), 1e6))
		if err != nil {
			t.Errorf("%s: %v", request.FormValue("query"), err)
			return
		}
		defer query.Close()
		result := query.Exec(context.Background())
		if result.Err != nil {
			t.Errorf("%s: %v", query, result.Err)
			return
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"status": "success", "data": map[string]any{"resultType": result.Value.Type(), "result": result.Value}})
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r *replay) setTime(second int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.now = second
}

// takeQueries returns how many up series each query has read since the last call.
func (r *replay) takeQueries() []int {
	r.mu.Lock()
	defer r.mu.Unlock()
	selected := r.selected
	r.selected = nil
	return selected
}

func (r *replay) selectSeries(_ bool, _ *storage.SelectHints, matchers ...*labels.Matcher) storage.SeriesSet {
	set := &seriesSet{at: -1}
	for _, series := range r.series {
		if slices.ContainsFunc(matchers, func(m *labels.Matcher) bool { return !m.Matches(series.Metric.Get(m.Name)) }) {
			continue
		}
		set.series = append(set.series, series)
		if series.Metric.Get("__name__") == "up" {
			r.selected[len(r.selected)-1]++
		}
	}
	return set
}

type seriesSet struct {
	series []promql.Series
	at     int
}

func (s *seriesSet) Next() bool                      { s.at++; return s.at < len(s.series) }
func (s *seriesSet) At() storage.Series              { return promql.NewStorageSeries(s.series[s.at]) }
func (*seriesSet) Err() error                        { return nil }
func (*seriesSet) Warnings() annotations.Annotations { return nil }
