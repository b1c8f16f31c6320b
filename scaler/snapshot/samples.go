package snapshot

import (
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/farscale/farscale/scaler/kube"
)

// clockMetric is the sample that stops a snapshot's clock.
const clockMetric = "farscale_snapshot_time"

// saveClock makes "now", the newest sample's time, the time of the readings. A
// sample that was stale then stays stale, and no pod ages on disk.
func (b *builder) saveClock() {
	now := b.View.Now()
	b.saveMetricValue(
		kube.MetricQuery{Kind: kube.Namespaces, Metric: clockMetric, Selector: labels.Everything()},
		kube.MetricSample{Object: metav1.NamespaceDefault, Value: float64(now.Unix()), At: now},
	)
}

// saveSamples keeps only the samples of saved pods: the metrics API answers for a whole namespace.
func (b *builder) saveSamples(touched kube.Touched) {
	for namespace, samples := range touched.PodSamples {
		for name, sample := range samples {
			if b.Has(namespace, kube.Reference{Kind: kube.Pods.GroupKind, Name: name}) {
				b.savePodMetrics(namespace, name, sample)
			}
		}
	}
	for _, answer := range touched.Metrics {
		for _, sample := range answer.Samples {
			b.saveMetricValue(answer.Query, sample)
		}
	}
}

func (b *builder) savePodMetrics(namespace, name string, sample kube.PodSample) {
	containers := make([]any, len(sample.Containers))
	for i, container := range sample.Containers {
		usage := map[string]any{}
		for resource, amount := range map[string]float64{"cpu": container.CPU, "memory": container.Memory} {
			if amount >= 0 {
				// To the nanocore, which is all that the API has.
				usage[resource] = strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(amount, 'f', 9, 64), "0"), ".")
			}
		}
		containers[i] = map[string]any{"name": container.Name, "usage": usage}
	}
	metrics := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "metrics.k8s.io/v1beta1", "kind": "PodMetrics",
		"metadata":  map[string]any{"namespace": namespace, "name": name},
		"timestamp": timestamp(sample.At), "window": sample.Window.String(), "containers": containers,
	}}
	b.saved[identityOf(metrics)] = metrics
}

func (b *builder) saveMetricValue(query kube.MetricQuery, sample kube.MetricSample) {
	metric := map[string]any{"name": query.Metric}
	if !query.Selector.Empty() {
		metric["selector"] = selectorFields(query.Selector)
	}
	described := map[string]any{"apiVersion": query.Kind.GroupVersionResource().GroupVersion().String(), "kind": query.Kind.Kind, "name": sample.Object}
	if query.Namespace != "" {
		described["namespace"] = query.Namespace
	}
	value := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "custom.metrics.k8s.io/v1beta2", "kind": "MetricValue",
		"describedObject": described, "metric": metric,
		"timestamp": timestamp(sample.At), "value": strconv.FormatFloat(sample.Value, 'f', -1, 64),
	}}
	name := strings.Join([]string{query.Metric, query.Selector.String(), query.Kind.String(), sample.Object}, " ")
	b.saved[identity{place{value.GroupVersionKind().GroupKind(), query.Namespace}, name}] = value
}

// selectorFields spells a selector as a LabelSelector, which has no > and <.
func selectorFields(selector labels.Selector) map[string]any {
	operators := map[selection.Operator]metav1.LabelSelectorOperator{
		selection.In: metav1.LabelSelectorOpIn, selection.NotIn: metav1.LabelSelectorOpNotIn, selection.NotEquals: metav1.LabelSelectorOpNotIn,
		selection.Exists: metav1.LabelSelectorOpExists, selection.DoesNotExist: metav1.LabelSelectorOpDoesNotExist,
	}
	fields := map[string]any{}
	var expressions []any
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if r.Operator() == selection.Equals || r.Operator() == selection.DoubleEquals {
			_ = unstructured.SetNestedField(fields, r.ValuesUnsorted()[0], "matchLabels", r.Key()) // matchLabels is a map.
		} else if operator, known := operators[r.Operator()]; known {
			expression := map[string]any{"key": r.Key(), "operator": string(operator)}
			if values := r.Values().List(); len(values) > 0 {
				_ = unstructured.SetNestedStringSlice(expression, values, "values") // A top-level field cannot fail.
			}
			expressions = append(expressions, expression)
		}
	}
	if len(expressions) > 0 {
		fields["matchExpressions"] = expressions
	}
	return fields
}

func timestamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }
