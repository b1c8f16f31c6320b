package watch

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	byResource = []string{"resource"}

	watchObjects = prometheus.NewDesc("farscale_watch_objects", "Objects held for a watched kind.", byResource, nil)
	watchUp      = prometheus.NewDesc("farscale_watch_up", "Whether a watched kind is synced and fresh enough to read.", byResource, nil)
	watchAge     = prometheus.NewDesc("farscale_watch_data_age_seconds", "Time since a watched kind was last known to be current.", byResource, nil)
)

// Describe implements prometheus.Collector.
func (*Set) Describe(descs chan<- *prometheus.Desc) {
	descs <- watchObjects
	descs <- watchUp
	descs <- watchAge
}

// Collect implements prometheus.Collector. A kind whose objects are watched by
// name has several watches, and is as fresh as the one that is furthest behind.
func (s *Set) Collect(out chan<- prometheus.Metric) {
	worst, objects := map[string]*watcher{}, map[string]int{}
	s.mu.RLock()
	for _, w := range s.watchers {
		resource := w.kind.QualifiedResource()
		objects[resource] += w.store.Size()
		if other := worst[resource]; other == nil || w.lastContact().Before(other.lastContact()) {
			worst[resource] = w
		}
	}
	s.mu.RUnlock()

	for resource, w := range worst {
		contact, up := w.lastContact(), 0.0
		if w.fresh(contact) {
			up = 1
		}
		out <- prometheus.MustNewConstMetric(watchUp, prometheus.GaugeValue, up, resource)
		out <- prometheus.MustNewConstMetric(watchObjects, prometheus.GaugeValue, float64(objects[resource]), resource)
		if !contact.IsZero() {
			out <- prometheus.MustNewConstMetric(watchAge, prometheus.GaugeValue, time.Since(contact).Seconds(), resource)
		}
	}
}

func (w *watcher) lastContact() time.Time {
	contact, _ := w.state()
	return contact
}
