package traffic

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/farscale/farscale/scaler/source/sourcetest"
)

// store answers queries with Prometheus's own engine, at one moment. Times are in seconds from that moment.
type store struct {
	storage.MockQuerier
	tb     testing.TB
	series []promql.Series
}

var (
	storeTime = time.Date(2026, 1, 1, 12, 0, 0, 250e6, time.UTC)
	stale     = math.Float64frombits(value.StaleNaN)
	engine    = promql.NewEngine(promql.EngineOpts{MaxSamples: 1e7, Timeout: time.Minute, Parser: parser.NewParser(parser.Options{})})
)

// add stores a series that is written "NAME label=value ...".
func (s *store) add(series string, times []float64, value func(at float64) float64) {
	name, rest, _ := strings.Cut(series, " ")
	set := fields("job=edge instance=10.0.0.1:80 " + rest)
	set[model.MetricNameLabel] = name
	added := promql.Series{Metric: labels.FromMap(set).WithoutEmpty()}
	for _, at := range times {
		added.Floats = append(added.Floats, promql.FPoint{T: storeTime.UnixMilli() + int64(math.Round(1000*at)), F: value(at)})
	}
	s.series = append(s.series, added)
}

func every(interval, from, to float64) (times []float64) {
	for at := from; at <= to; at += interval {
		times = append(times, at)
	}
	return times
}

// steadily has scraped each series every 15 s for 10 minutes. One is written "RATE NAME label=value ...".
// The rate 0 is a constant 1, and "down" a constant 0.
func steadily(tb testing.TB, lines ...string) *store {
	tb.Helper()
	s := &store{tb: tb}
	for _, line := range lines {
		text, series, _ := strings.Cut(line, " ")
		rate, err := strconv.ParseFloat(text, 64)
		s.add(series, every(15, -604, 0), func(at float64) float64 {
			if err != nil {
				return 0
			}
			return 1 + rate*(at+3600)
		})
	}
	return s
}

func (s *store) query(text string) model.Vector {
	query, err := engine.NewInstantQuery(context.Background(), storage.QueryableFunc(func(int64, int64) (storage.Querier, error) { return s, nil }), nil, text, storeTime)
	var vector promql.Vector
	if err == nil {
		defer query.Close()
		vector, err = query.Exec(context.Background()).Vector()
	}
	if err != nil {
		s.tb.Errorf("%v\n%s", err, text)
	}
	answer := model.Vector{}
	for _, sample := range vector {
		metric := model.Metric{}
		sample.Metric.Range(func(l labels.Label) { metric[model.LabelName(l.Name)] = model.LabelValue(l.Value) })
		answer = append(answer, &model.Sample{Metric: metric, Value: model.SampleValue(sample.F)})
	}
	return answer
}

// wantOwnQueries checks that the queries which explain shows are short, and add up to the reading.
func (s *store) wantOwnQueries(t *testing.T, got sourcetest.Result) {
	t.Helper()
	sum := 0.0
	for _, read := range got.Evidence.Read {
		query, _ := strings.CutPrefix(read, "from Prometheus main: ")
		if len(query) > 500 {
			t.Errorf("the query is not short: %s", query)
		}
		for _, sample := range s.query(query) {
			sum += float64(sample.Value)
		}
	}
	if len(got.Evidence.Read) == 0 || !(math.Abs(sum-got.Value) <= 1e-3*got.Value) {
		t.Errorf("the reading is %v, but these give %v: %q", got.Value, sum, got.Evidence.Read)
	}
}

func (s *store) Select(_ context.Context, _ bool, _ *storage.SelectHints, matchers ...*labels.Matcher) storage.SeriesSet {
	return &seriesSet{left: slices.DeleteFunc(slices.Clone(s.series), func(series promql.Series) bool {
		return slices.ContainsFunc(matchers, func(m *labels.Matcher) bool { return !m.Matches(series.Metric.Get(m.Name)) })
	})}
}

type seriesSet struct {
	left []promql.Series
	at   promql.Series
}

func (s *seriesSet) Next() bool {
	if len(s.left) == 0 {
		return false
	}
	s.at, s.left = s.left[0], s.left[1:]
	return true
}

func (s *seriesSet) At() storage.Series              { return promql.NewStorageSeries(s.at) }
func (*seriesSet) Err() error                        { return nil }
func (*seriesSet) Warnings() annotations.Annotations { return nil }
