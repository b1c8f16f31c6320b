package kube

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

// Usage holds the samples of one namespace's pods. The zero value has none.
//
// A whole answer takes three allocations. With a map, each of 150,000 pods would
// take two more at every refresh, for the collector to mark and then to free.
type Usage struct {
	// pods are sorted by name, and point into the other two.
	pods       []packedSample
	names      string
	containers []Container
}

type packedSample struct {
	seconds          int64
	window           time.Duration
	nanoseconds      int32
	namespace        uint32
	name, containers span
}

// span is a part of a slice. Limits on an answer keep that well within 32 bits.
type span struct{ from, to uint32 }

func spanOf(from, to int) span { return span{uint32(from), uint32(to)} } //nolint:gosec // See span.

// Len returns the number of pods that have a sample.
func (u Usage) Len() int { return len(u.pods) }

// Of returns a pod's sample, if it has one.
func (u Usage) Of(pod string) (PodSample, bool) {
	at, found := slices.BinarySearchFunc(u.pods, pod, func(s packedSample, pod string) int { return strings.Compare(u.nameOf(s), pod) })
	if !found {
		return PodSample{}, false
	}
	return u.unpack(u.pods[at]), true
}

func (u Usage) nameOf(s packedSample) string { return u.names[s.name.from:s.name.to] }

func (u Usage) unpack(s packedSample) PodSample {
	return PodSample{time.Unix(s.seconds, int64(s.nanoseconds)), s.window, slices.Clip(u.containers[s.containers.from:s.containers.to])}
}

func (u Usage) byName() map[string]PodSample {
	samples := make(map[string]PodSample, len(u.pods))
	for _, s := range u.pods {
		samples[u.nameOf(s)] = u.unpack(s)
	}
	return samples
}

// usageBuilder collects samples in any order. The zero value is empty.
type usageBuilder struct {
	pods       []packedSample
	names      []byte
	containers []Container
	namespaces map[string]uint32
}

// reset empties the builder, and keeps its buffers.
func (b *usageBuilder) reset() {
	*b = usageBuilder{pods: b.pods[:0], names: b.names[:0], containers: b.containers[:0]}
}

// put copies a sample.
func (b *usageBuilder) put(namespace, name []byte, sample PodSample) {
	number, known := b.namespaces[string(namespace)]
	if !known {
		if b.namespaces == nil {
			b.namespaces = map[string]uint32{}
		}
		number = uint32(len(b.namespaces)) //nolint:gosec // See span.
		b.namespaces[string(namespace)] = number
	}
	b.pods = append(b.pods, packedSample{
		seconds: sample.At.Unix(), nanoseconds: int32(sample.At.Nanosecond()), window: sample.Window, namespace: number, //nolint:gosec // It is under a billion.
		name:       spanOf(len(b.names), len(b.names)+len(name)),
		containers: spanOf(len(b.containers), len(b.containers)+len(sample.Containers)),
	})
	b.names, b.containers = append(b.names, name...), append(b.containers, sample.Containers...)
}

func (b *usageBuilder) add(metrics *metricsv1beta1.PodMetrics) {
	sample := PodSample{At: metrics.Timestamp.Time, Window: metrics.Window.Duration, Containers: make([]Container, len(metrics.Containers))}
	for i, container := range metrics.Containers {
		sample.Containers[i] = Container{intern(container.Name), amountsOf(container.Usage, nil)}
	}
	b.put([]byte(metrics.Namespace), []byte(metrics.Name), sample)
}

// build returns each namespace's usage, with the newest sample of each pod, or else its last.
func (b *usageBuilder) build() map[string]Usage {
	all := Usage{slices.Clone(b.pods), string(b.names), slices.Clone(b.containers)}
	byPod := func(x, y packedSample) int {
		return cmp.Or(cmp.Compare(x.namespace, y.namespace), strings.Compare(all.nameOf(x), all.nameOf(y)))
	}
	slices.SortFunc(all.pods, func(x, y packedSample) int {
		if order := byPod(x, y); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(y.seconds, x.seconds), cmp.Compare(y.nanoseconds, x.nanoseconds), cmp.Compare(y.name.from, x.name.from))
	})
	all.pods = slices.CompactFunc(all.pods, func(x, y packedSample) bool { return byPod(x, y) == 0 })

	start := func(number uint32) int {
		at, _ := slices.BinarySearchFunc(all.pods, number, func(s packedSample, number uint32) int { return cmp.Compare(s.namespace, number) })
		return at
	}
	usage := make(map[string]Usage, len(b.namespaces))
	for namespace, number := range b.namespaces {
		usage[namespace] = Usage{all.pods[start(number):start(number+1)], all.names, all.containers}
	}
	return usage
}

func usageOf(pods []metricsv1beta1.PodMetrics) map[string]Usage {
	var b usageBuilder
	for i := range pods {
		b.add(&pods[i])
	}
	return b.build()
}
