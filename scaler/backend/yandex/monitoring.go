package yandex

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"net/url"
	"time"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/fault"
)

// MaxSeries is the lower of the two limits that Yandex documents for one answer.
const MaxSeries = 500

// Query is one read of Monitoring.
type Query struct {
	Folder ID
	Text   string
	// From and To are the range of time to read. It includes From, but not To.
	From, To time.Time
	// Step is the length of a point.
	Step time.Duration
	// Counts adds up the raw points within a step. Otherwise they are averaged.
	Counts bool
}

// Series is one row of an answer.
type Series struct {
	Labels map[string]string
	// Points leaves out the gaps.
	Points []Point
}

// Point is the value of one step, which begins at At. Value is never NaN.
type Point struct {
	At    time.Time
	Value float64
}

type readRequestJSON struct {
	Query        string `json:"query"`
	From         string `json:"fromTime"`
	To           string `json:"toTime"`
	Downsampling struct {
		Aggregation string `json:"gridAggregation"`
		GapFilling  string `json:"gapFilling"`
		Interval    int64  `json:"gridInterval,string"`
	} `json:"downsampling"`
}

// Read runs a query. An answer that may have been cut short is ResourceExhausted.
func (c *Client) Read(ctx context.Context, q Query) ([]Series, error) {
	read := readRequestJSON{Query: q.Text, From: q.From.UTC().Format(time.RFC3339), To: q.To.UTC().Format(time.RFC3339)}
	read.Downsampling.Aggregation, read.Downsampling.GapFilling, read.Downsampling.Interval = "AVG", "NULL", q.Step.Milliseconds()
	if q.Counts {
		read.Downsampling.Aggregation = "SUM"
	}
	body, err := json.Marshal(read)
	if err != nil {
		return nil, err
	}
	body, err = c.call(ctx, c.monitoring, request{
		method: http.MethodPost, path: "/monitoring/v2/data/read?folderId=" + url.QueryEscape(string(q.Folder)),
		contentType: "application/json", body: body, subject: "folder " + string(q.Folder),
	})
	if err != nil {
		return nil, err
	}
	series, err := parseSeries(body, q.From, q.To)
	if err != nil {
		return nil, c.monitoring.malformedAnswer()
	}
	if len(series) >= MaxSeries {
		return nil, fault.OverLimit("the answer of Yandex Monitoring has %d series, where it may cut off: split the backend group into smaller ones", len(series))
	}
	return series, nil
}

func parseSeries(body []byte, from, to time.Time) ([]Series, error) {
	var answer struct {
		Metrics []struct {
			Labels     map[string]string `json:"labels"`
			Timeseries struct {
				Timestamps []number `json:"timestamps"`
				Doubles    []number `json:"doubleValues"`
				Integers   []number `json:"int64Values"`
			} `json:"timeseries"`
		} `json:"metrics"`
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return nil, err
	}
	series := make([]Series, len(answer.Metrics))
	for i, metric := range answer.Metrics {
		times, values := metric.Timeseries.Timestamps, metric.Timeseries.Doubles
		if len(values) == 0 {
			values = metric.Timeseries.Integers
		}
		if len(values) != len(times) {
			return nil, errors.New("times and values differ in number")
		}
		series[i].Labels = metric.Labels
		for j, at := range times {
			if math.IsNaN(float64(at)) || (j > 0 && at <= times[j-1]) {
				return nil, errors.New("times do not rise")
			}
			if value := float64(values[j]); !math.IsNaN(value) && at >= number(from.UnixMilli()) && at < number(to.UnixMilli()) {
				series[i].Points = append(series[i].Points, Point{time.UnixMilli(int64(at)), value})
			}
		}
	}
	return series, nil
}

// number reads each way in which Yandex writes a number: 1.5, "15", "NaN" and null.
// It reads null as NaN, where a float64 would read 0.
type number float64

func (n *number) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		*n = number(math.NaN())
		return nil
	}
	value, err := backend.ParseNumber(bytes.Trim(text, `"`))
	*n = number(value)
	return err
}
