package autoscaler

import (
	"testing"
	"time"

	"sigs.k8s.io/yaml"
)

// world is a target whose status and pods follow its count at once.
type world struct {
	spec, surge int32
	// ready is the number of ready pods, or nil for all of them.
	ready    *int32
	readings []Reading
	changes  []Decision
}

func (w *world) Counts(time.Duration) Counts {
	c := Counts{Spec: w.spec, Status: w.spec + w.surge, ReadyPods: w.spec}
	if w.ready != nil {
		c.ReadyPods = *w.ready
	}
	return c
}

func (w *world) Read(_ time.Duration, trigger int) Reading {
	return w.readings[trigger]
}

func (w *world) Scale(d Decision) { w.spec, w.changes = d.To, append(w.changes, d) }

func (w *world) counts() (counts []int32) {
	for _, d := range w.changes {
		counts = append(counts, d.To)
	}
	return counts
}

// parse reads the fields of a YAML map.
func parse[T any](t testing.TB, fields string) (into T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), &into); err != nil {
		t.Fatal(err)
	}
	return into
}

func start(t testing.TB, o ScaledObject, cluster Cluster, w World) *Loop {
	t.Helper()
	loop, err := New(o, cluster, w)
	if err != nil {
		t.Fatal(err)
	}
	return loop
}
