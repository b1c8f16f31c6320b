package kube

import (
	"time"

	corev1 "k8s.io/api/core/v1"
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
