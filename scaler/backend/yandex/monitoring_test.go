package yandex

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/farscale/farscale/internal/costtest"
)

func answerWith(timeseries string) []byte {
	return []byte(`{"metrics": [{"labels": {"zone": "a"}, "timeseries": {` + timeseries + `}}]}`)
}

func TestParseSeries(t *testing.T) {
	for timeseries, want := range map[string][]float64{
		`"timestamps": [10, 11, 12, 13], "doubleValues": [1.5, null, "NaN", 0]`: {1.5, 0},
		`"timestamps": ["10", "11"], "int64Values": ["7", 8]`:                   {7, 8},
		`"timestamps": [9, 10, 19, 20], "doubleValues": [1, 2, 3, 4]`:           {2, 3},
		`"timestamps": [10, 11], "doubleValues": ["Infinity", -1]`:              {math.Inf(1), -1},
		``: nil,
	} {
		series, err := parseSeries(answerWith(timeseries), time.UnixMilli(10), time.UnixMilli(20))
		if err != nil {
			t.Fatalf("%s: %v", timeseries, err)
		}
		var got []float64
		for _, point := range series[0].Points {
			got = append(got, point.Value)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", timeseries, got, want)
		}
	}
}

func TestParseSeriesRefusesWhatItCannotTrust(t *testing.T) {
	for _, timeseries := range []string{
		`"timestamps": [10, 11], "doubleValues": [1]`,
		`"timestamps": [11, 10], "doubleValues": [1, 2]`,
		`"timestamps": [null], "doubleValues": [1]`,
		`"timestamps": [10], "doubleValues": ["many"]`,
		`"timestamps": [10], "doubleValues": [true]`,
		`"timestamps": [10], "doubleValues": ["0x1p4"]`,
		`"timestamps": [10], "doubleValues": [1e999999999]`,
		`"timestamps": [10], "doubleValues": [1`,
	} {
		if series, err := parseSeries(answerWith(timeseries), time.UnixMilli(10), time.UnixMilli(20)); err == nil {
			t.Errorf("%s: got %v", timeseries, series)
		}
	}
}

func FuzzParseSeries(f *testing.F) {
	f.Add(answerWith(`"timestamps": [10, 11, 12, 13], "doubleValues": [1.5, null, "NaN", "-Infinity"]`))
	f.Add(answerWith(`"timestamps": ["10", 1e300], "int64Values": ["7", 8]`))
	f.Add([]byte(`{"metrics": [null, {}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		from, to := time.UnixMilli(10), time.UnixMilli(1000)
		var series []Series
		var err error
		costtest.Within(t, maxDecodeBytes(body), func() { series, err = parseSeries(body, from, to) })
		if err != nil && series != nil {
			t.Fatalf("both series and %v", err)
		}
		for _, s := range series {
			previous := from
			for _, p := range s.Points {
				if math.IsNaN(p.Value) || p.At.Before(previous) || !p.At.Before(to) {
					t.Fatalf("bad point %v after %v", p, previous)
				}
				previous = p.At
			}
		}
	})
}
