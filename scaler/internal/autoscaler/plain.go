package autoscaler

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
)

// NewPlainHPA returns the loop of an HPA without KEDA. The world is asked for the
// readings of spec.metrics by their index. It has no polls, pushes or annotations.
func NewPlainHPA(spec autoscalingv2.HorizontalPodAutoscalerSpec, cluster Cluster, world World) (*Loop, error) {
	l := newLoop(cluster, world)
	l.hpa = cluster.hpa(*cmp.Or(spec.MinReplicas, new(int32(1))), spec.MaxReplicas, spec.Behavior)
	if l.hpa.Min < 1 || l.hpa.Min > l.hpa.Max {
		return nil, errors.New("the HPA's bounds are invalid: set minReplicas to 1 or more, and maxReplicas to no less")
	}
	for i, metric := range spec.Metrics {
		m := plainMetricOf(metric)
		if m.target <= 0 {
			return nil, fmt.Errorf("metric %d of the HPA has no target: give it one above 0", i+1)
		}
		l.plain = append(l.plain, m)
	}
	if len(l.plain) == 0 {
		l.plain = []plainMetric{{target: 80, perPod: true, utilization: true, cpu: true}} // The API's default.
	}
	l.nextPoll = never
	return l, nil
}

// plainMetric is one of spec.metrics. The target is a percentage for utilization, and otherwise in thousandths.
type plainMetric struct {
	target                                float64
	perPod, perReadyPod, utilization, cpu bool
}

func plainMetricOf(spec autoscalingv2.MetricSpec) (m plainMetric) {
	var target autoscalingv2.MetricTarget
	switch {
	case spec.Resource != nil:
		target, m.perPod, m.cpu = spec.Resource.Target, true, spec.Resource.Name == corev1.ResourceCPU
	case spec.ContainerResource != nil:
		target, m.perPod, m.cpu = spec.ContainerResource.Target, true, spec.ContainerResource.Name == corev1.ResourceCPU
	case spec.Pods != nil:
		target, m.perPod = spec.Pods.Target, true
	case spec.Object != nil:
		target = spec.Object.Target
	case spec.External != nil:
		target = spec.External.Target
	}
	switch {
	// An Object metric is the only one that goes by the target's type.
	case target.AverageValue != nil && (spec.Object == nil || target.Type != autoscalingv2.ValueMetricType):
		m.target = float64(target.AverageValue.MilliValue())
	case target.Value != nil && !m.perPod:
		m.target, m.perReadyPod = float64(target.Value.MilliValue()), true
	case target.AverageUtilization != nil && m.perPod:
		m.target, m.utilization = float64(*target.AverageUtilization), true
	}
	return m
}

func (p plainMetric) with(r Reading) Metric {
	m := Metric{Value: math.Round(r.Value * 1000), Target: p.target, PerReadyPod: p.perReadyPod}
	if p.perPod {
		m = podMetric(r.Pods, p.target, p.utilization, p.cpu)
	}
	m.Failed = m.Failed || r.Failed
	return m
}
