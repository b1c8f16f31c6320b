package kube

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube/internal/metricsapi"
)

// MetricQuery asks the custom metrics API about one object, or about pods.
type MetricQuery struct {
	Namespace string
	Kind      Kind
	// Name is the object's. Without one, Pods selects the objects.
	Name     string
	Pods     labels.Selector
	Metric   string
	Selector labels.Selector
	// ConfirmAbsence is for a caller that reads no sample as no load. It makes an
	// absent sample a fault while a live adapter may not be collecting.
	ConfirmAbsence bool
}

// ErrAbsenceUnconfirmed marks the fault of a MetricQuery with ConfirmAbsence, whose
// adapter has no sample and may not be collecting any.
var ErrAbsenceUnconfirmed = metricsapi.ErrAbsenceUnconfirmed

// MetricSample is a custom metric's value for one object.
type MetricSample metricsapi.Sample

func (q MetricQuery) request() metricsapi.Query {
	return metricsapi.Query{
		Namespace: q.Namespace, Kind: kinds.Kind(q.Kind), Name: q.Name, Pods: q.Pods,
		Metric: q.Metric, Selector: q.Selector, ConfirmAbsence: q.ConfirmAbsence,
	}
}

func metricSamplesOf(answer []metricsapi.Sample, err error) ([]MetricSample, error) {
	if len(answer) == 0 {
		return nil, err
	}
	samples := make([]MetricSample, len(answer))
	for i, sample := range answer {
		samples[i] = MetricSample(sample)
	}
	return samples, err
}
