package kube_test

import (
	"testing"

	"github.com/farscale/farscale/internal/enginetest"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

func TestRepeatedSamplesAreNotSummed(t *testing.T) {
	sample := func(series, minute, value string) string {
		return "{apiVersion: custom.metrics.k8s.io/v1beta2, kind: MetricValue, describedObject: {kind: Service, name: web}, " +
			"metric: {name: requests, selector: {matchLabels: {" + series + "}}}, timestamp: '2026-01-01T12:" + minute + ":00Z', value: " + value + "}"
	}
	for name, test := range map[string]struct {
		samples []string
		want    float64
	}{
		"two saves":               {[]string{sample("", "00", "100"), sample("", "01", "100")}, 100},
		"one save, twice":         {[]string{sample("", "00", "100"), sample("", "00", "100")}, 100},
		"the newer comes first":   {[]string{sample("", "01", "70"), sample("", "00", "100")}, 70},
		"two series":              {[]string{sample("code: ok", "00", "100"), sample("code: bad", "00", "100")}, 200},
		"two saves of two series": {[]string{sample("code: ok", "00", "90"), sample("code: bad", "00", "4"), sample("code: ok", "01", "100"), sample("code: bad", "01", "5")}, 105},
	} {
		e := enginetest.New(t, sourcetest.View(t, test.samples...), config.Default())
		result, err := e.Read(t.Context(), source.Caller{Metadata: map[string]string{
			"source": "customMetric", "metricName": "requests", "object": "Service/web", "targetValue": "1",
		}})
		if err != nil || result.Value != test.want {
			t.Errorf("%s: got %v (%v), want %v", name, result.Value, err, test.want)
		}
	}
}
