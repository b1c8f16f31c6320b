package kube

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

// Container is a container's requests, or its usage.
type Container struct {
	Name string
	Amounts
}

// Amounts is CPU in cores and memory in bytes. Absent is negative.
type Amounts struct{ CPU, Memory float64 }

// amountsOf takes each amount from resources, or else from fallback.
func amountsOf(resources, fallback corev1.ResourceList) Amounts {
	amount := func(name corev1.ResourceName) float64 {
		quantity, found := resources[name]
		if !found {
			if quantity, found = fallback[name]; !found {
				return -1
			}
		}
		return quantity.AsApproximateFloat64()
	}
	return Amounts{amount(corev1.ResourceCPU), amount(corev1.ResourceMemory)}
}

// PodSample is a pod's usage over the Window that ended At.
type PodSample struct {
	At         time.Time
	Window     time.Duration
	Containers []Container
}

// samplesByNamespace holds samples by namespace, then by pod.
type samplesByNamespace map[string]map[string]PodSample

// add keeps a pod's sample, unless it has a newer one.
func (s samplesByNamespace) add(metrics *metricsv1beta1.PodMetrics) {
	sample := PodSample{At: metrics.Timestamp.Time, Window: metrics.Window.Duration, Containers: make([]Container, len(metrics.Containers))}
	for i, container := range metrics.Containers {
		sample.Containers[i] = Container{intern(container.Name), amountsOf(container.Usage, nil)}
	}
	s.put(metrics.Namespace, metrics.Name, sample)
}

// put keeps a pod's newest sample.
func (s samplesByNamespace) put(namespace, name string, sample PodSample) {
	if s[namespace] == nil {
		s[namespace] = map[string]PodSample{}
	}
	if known, found := s[namespace][name]; !found || !sample.At.Before(known.At) {
		s[namespace][name] = sample
	}
}

func samplesOf(pods []metricsv1beta1.PodMetrics) samplesByNamespace {
	samples := samplesByNamespace{}
	for i := range pods {
		samples.add(&pods[i])
	}
	return samples
}
