package migrate

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/source/custommetric"
	"github.com/farscale/farscale/scaler/source/workload"
)

// whyUnsupported says why no trigger can replace a valid metric, and what to use instead. It
// returns "" for a supported metric.
func (m metric) whyUnsupported() string {
	switch m.kind {
	case autoscalingv2.ExternalMetricSourceType:
		return "KEDA itself serves the external metrics API, so use its scaler for that backend, or source: prometheus"
	case autoscalingv2.ObjectMetricSourceType:
		if slices.Contains([]string{kube.Namespaces.Kind, kube.Nodes.Kind, "PersistentVolume"}, m.object.Kind) {
			return "customMetric reads only objects in a namespace, so use source: prometheus"
		}
	case autoscalingv2.ResourceMetricSourceType, autoscalingv2.ContainerResourceMetricSourceType:
		if !strings.EqualFold(m.name, "cpu") && !strings.EqualFold(m.name, "memory") {
			return "metrics.k8s.io has only cpu and memory, so use source: prometheus"
		}
	case autoscalingv2.PodsMetricSourceType:
	}
	return ""
}

// addMetric adds the trigger for a metric. farscale reports totals, so every average target
// becomes an AverageValue.
func (so *scaledObject) addMetric(ctx context.Context, in Input, m metric) error {
	keys, metricType := map[string]string{}, autoscalingv2.AverageValueMetricType
	switch m.target.Type {
	case autoscalingv2.UtilizationMetricType:
		keys["targetUtilization"] = strconv.Itoa(int(*m.target.AverageUtilization))
	case autoscalingv2.AverageValueMetricType:
		keys["targetValue"] = m.target.AverageValue.String()
	case autoscalingv2.ValueMetricType:
		keys["targetValue"], metricType = m.target.Value.String(), autoscalingv2.ValueMetricType
	}

	if m.kind == autoscalingv2.ResourceMetricSourceType || m.kind == autoscalingv2.ContainerResourceMetricSourceType {
		keys["measure"], keys["container"] = strings.ToLower(m.name), m.container
		so.addTrigger(in.ScalerAddress, "workload", keys, metricType)
		return check(workload.New(config.Freshness{}), keys)
	}

	var err error
	keys["metricName"] = strings.TrimSpace(m.name)
	if keys["metricSelector"], err = selectorText(m.selector); err != nil {
		return fmt.Errorf("correct its selector: %w", err)
	}
	if m.kind == autoscalingv2.ObjectMetricSourceType {
		keys["object"] = objectKey(m.object)
	} else if keys["podSelector"], err = in.podSelector(ctx, so.Metadata.Namespace, so.Spec.ScaleTargetRef); err != nil {
		return err
	}
	if err := check(custommetric.New(config.Freshness{}), keys); err != nil {
		return err
	}
	if m.kind == autoscalingv2.ObjectMetricSourceType && in.MetricNamespace != so.Metadata.Namespace {
		keys["namespace"] = in.MetricNamespace
	}
	so.addTrigger(in.ScalerAddress, "customMetric", keys, metricType)
	return nil
}

// objectKey returns the value of a trigger's object key. It leaves out the group of a
// built-in kind, because some of those have moved to another group.
func objectKey(object kinds.VersionedReference) string {
	if !kinds.IsCustom(object.GroupKind()) {
		return object.String()
	}
	return object.GroupKind().String() + "/" + object.Name
}

func selectorText(selector *metav1.LabelSelector) (string, error) {
	if selector == nil {
		return "", nil
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return "", err
	}
	return parsed.String(), nil
}
