package kube

import (
	"hash/maphash"
	"time"

	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

// Usage holds the samples of one namespace's pods. Nil has none.
//
// It keeps them in columns with no pointers. In a map, 150,000 samples take twice
// the memory, and the collector has to mark them all, and to free them at every refresh.
type Usage struct {
	// These have an element for each sample. An end is where its part of a longer column ends.
	nameEnds, containerEnds column[uint32]
	periods                 column[period]

	names column[byte]
	// These have an element for each container. A number is an index of containerNames.
	amounts        column[Amounts]
	numbers        column[uint32]
	containerNames []string

	// index is a hash table by pod name. A slot holds a sample's index plus one, or 0.
	index []uint32
}

// period is when a sample was taken.
type period struct {
	unixNano int64
	window   time.Duration
}

// Len returns the number of samples.
func (u *Usage) Len() int {
	if u == nil {
		return 0
	}
	return len(u.periods.items)
}

// Of returns a pod's newest sample, if it has one. Its Containers overwrite buffer, which may be nil.
func (u *Usage) Of(pod string, buffer []Container) (PodSample, bool) {
	if u.Len() == 0 {
		return PodSample{}, false
	}
	slot := *u.slotOf(pod)
	if slot == 0 {
		return PodSample{}, false
	}
	taken := u.periods.items[slot-1]
	sample := PodSample{Window: taken.window, Containers: buffer[:0]}
	if taken.unixNano != 0 {
		sample.At = time.Unix(0, taken.unixNano)
	}
	for i, end := bounds(u.containerEnds.items, slot-1); i < end; i++ {
		sample.Containers = append(sample.Containers, Container{u.containerNames[u.numbers.items[i]], u.amounts.items[i]})
	}
	return sample, true
}

func bounds(ends []uint32, sample uint32) (from, to uint32) {
	if sample > 0 {
		from = ends[sample-1]
	}
	return from, ends[sample]
}

func (u *Usage) nameOf(sample uint32) []byte {
	from, to := bounds(u.nameEnds.items, sample)
	return u.names.items[from:to]
}

var podNameSeed = maphash.MakeSeed()

// slotOf returns a pod's slot in the index, or the empty one where it belongs.
func (u *Usage) slotOf(pod string) *uint32 {
	for at := maphash.String(podNameSeed, pod); ; at++ {
		if slot := &u.index[at%uint64(len(u.index))]; *slot == 0 || string(u.nameOf(*slot-1)) == pod {
			return slot
		}
	}
}

func (u *Usage) byName() map[string]PodSample {
	samples := make(map[string]PodSample, u.Len())
	for i := range count(u.Len()) {
		name := string(u.nameOf(i))
		samples[name], _ = u.Of(name, nil)
	}
	return samples
}

// count narrows a length, which the limits on an answer keep well within 32 bits.
func count(length int) uint32 { return uint32(length) } //nolint:gosec // See above.

// usageBuilder collects the samples of any namespaces.
type usageBuilder struct {
	// last may hold the answer before. Most reads come before metrics-server has anything new.
	last       map[string]*Usage
	namespaces map[string]*usageInProgress
}

type usageInProgress struct {
	*Usage
	numberOf map[string]uint32
}

func (b *usageBuilder) in(namespace []byte) *usageInProgress {
	if u := b.namespaces[string(namespace)]; u != nil {
		return u
	}
	u := &usageInProgress{Usage: &Usage{}, numberOf: map[string]uint32{}}
	if last := b.last[string(namespace)]; last != nil {
		u.nameEnds, u.containerEnds, u.periods = last.nameEnds.again(), last.containerEnds.again(), last.periods.again()
		u.names, u.amounts, u.numbers = last.names.again(), last.amounts.again(), last.numbers.again()
	}
	if b.namespaces == nil {
		b.namespaces = map[string]*usageInProgress{}
	}
	b.namespaces[string(namespace)] = u
	return u
}

// addContainer adds to the sample that addPod will end.
func (u *usageInProgress) addContainer(name []byte, amounts Amounts) {
	number, known := u.numberOf[string(name)]
	if !known {
		number, u.containerNames = count(len(u.containerNames)), append(u.containerNames, string(name))
		u.numberOf[u.containerNames[number]] = number
	}
	u.numbers.add(number)
	u.amounts.add(amounts)
}

func (u *usageInProgress) addPod(name []byte, at time.Time, window time.Duration) {
	taken := period{window: window}
	if epoch := time.Unix(0, 0); at.After(epoch) {
		taken.unixNano = int64(at.Sub(epoch)) // Unlike UnixNano, this never overflows.
	}
	u.periods.add(taken)
	u.names.add(name...)
	u.nameEnds.add(count(len(u.names.items)))
	u.containerEnds.add(count(len(u.amounts.items)))
}

func (b *usageBuilder) put(namespace, name string, sample PodSample) {
	u := b.in([]byte(namespace))
	for _, c := range sample.Containers {
		u.addContainer([]byte(c.Name), c.Amounts)
	}
	u.addPod([]byte(name), sample.At, sample.Window)
}

func (b *usageBuilder) add(metrics *metricsv1beta1.PodMetrics) {
	sample := PodSample{At: metrics.Timestamp.Time, Window: metrics.Window.Duration}
	for _, container := range metrics.Containers {
		sample.Containers = append(sample.Containers, Container{container.Name, amountsOf(container.Usage, nil)})
	}
	b.put(metrics.Namespace, metrics.Name, sample)
}

func (b *usageBuilder) build() map[string]*Usage {
	all := make(map[string]*Usage, len(b.namespaces))
	for namespace, u := range b.namespaces {
		all[namespace] = u.Usage
		u.nameEnds.trim()
		u.containerEnds.trim()
		u.periods.trim()
		u.names.trim()
		u.amounts.trim()
		u.numbers.trim()
		if last := b.last[namespace]; last.Len() == u.Len() && u.names.borrowed && u.nameEnds.borrowed && u.periods.borrowed {
			u.index = last.index
		} else {
			u.makeIndex()
		}
	}
	return all
}

// makeIndex points each name to its newest sample, or among equals to the last.
func (u *Usage) makeIndex() {
	u.index = make([]uint32, 2*u.Len())
	for i := range count(u.Len()) {
		if slot := u.slotOf(string(u.nameOf(i))); *slot == 0 || u.periods.items[i].unixNano >= u.periods.items[*slot-1].unixNano {
			*slot = i + 1
		}
	}
}

func usageOf(pods []metricsv1beta1.PodMetrics) map[string]*Usage {
	var b usageBuilder
	for i := range pods {
		b.add(&pods[i])
	}
	return b.build()
}
