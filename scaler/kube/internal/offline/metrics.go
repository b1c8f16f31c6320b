package offline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/kube/internal/metricsapi"
)

// CustomMetric answers in place of the adapter. A value answers the selector that it
// was saved with. If none does, all answer whose matchLabels satisfy the selector.
// isSelected reports whether the query's pod selector matches a pod.
func (m *Manifests) CustomMetric(query metricsapi.Query, isSelected func(pod string) bool) ([]metricsapi.Sample, error) {
	exact, matching := newest{}, newest{}
	for i := range m.metricValues {
		value := &m.metricValues[i]
		described := value.DescribedObject
		if cmp.Or(value.Metric.Name, value.MetricName) != query.Metric || !strings.EqualFold(described.Kind, query.Kind.Kind) ||
			cmp.Or(described.Namespace, metav1.NamespaceDefault) != query.Namespace {
			continue
		}
		if query.Name != "" && described.Name != query.Name {
			continue
		}
		if query.Name == "" && !isSelected(described.Name) {
			continue
		}
		sample, err := value.Sample()
		if err != nil {
			return nil, err
		}
		saved := cmp.Or(value.Metric.Selector, value.Selector, &metav1.LabelSelector{})
		selector, err := metav1.LabelSelectorAsSelector(saved)
		if err != nil {
			return nil, fault.Invalid("correct the snapshot: the selector of a MetricValue for %s: %w", fault.Quote(described.Name), err)
		}
		if terms := meaning(selector); slices.Equal(terms, meaning(query.Selector)) {
			exact.add(series{object: sample.Object}, sample)
		} else if query.Selector.Matches(labels.Set(saved.MatchLabels)) {
			matching.add(series{sample.Object, strings.Join(terms, ",")}, sample)
		}
	}
	if len(exact) > 0 {
		return exact.samples(), nil
	}
	return matching.samples(), nil
}

// series is one object's metric, as it was saved with one selector.
type series struct{ object, selector string }

// newest keeps one sample of each series. Two saves of a series are not twice the load.
type newest map[series]metricsapi.Sample

// add prefers the later in the file between two samples of one time.
func (n newest) add(of series, sample metricsapi.Sample) {
	if known, found := n[of]; !found || !sample.At.Before(known.At) {
		n[of] = sample
	}
}

func (n newest) samples() []metricsapi.Sample {
	return slices.SortedFunc(maps.Values(n), func(a, b metricsapi.Sample) int {
		return cmp.Or(cmp.Compare(a.Object, b.Object), cmp.Compare(a.Value, b.Value))
	})
}

// meaning is equal for two spellings of a selector, such as a!=b and a notin (b).
func meaning(selector labels.Selector) []string {
	requirements, _ := selector.Requirements()
	terms := make([]string, len(requirements))
	for i, r := range requirements {
		operator := r.Operator()
		switch operator {
		case selection.Equals, selection.DoubleEquals:
			operator = selection.In
		case selection.NotEquals:
			operator = selection.NotIn
		default:
		}
		terms[i] = fmt.Sprint(r.Key(), operator, r.Values().List())
	}
	slices.Sort(terms)
	return terms
}
