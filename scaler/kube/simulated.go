package kube

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube/internal/metricsapi"
	"github.com/farscale/farscale/scaler/kube/internal/store"
	"github.com/farscale/farscale/scaler/wake"
)

// Simulated is a View that a simulation changes one object at a time, as a watch would.
// It fills in no defaults. Its clock is time.Now, which testing/synctest makes virtual.
type Simulated struct {
	catalog   *kinds.Catalog
	refreshed wake.Topics[struct{}]

	mu      sync.Mutex
	objects map[schema.GroupKind]map[types.NamespacedName]metav1.Object
	stores  map[schema.GroupKind]map[store.ShapeKey]store.Any
	usage   *Usage
	values  []MetricSample
	failure error
}

// NewSimulated returns an empty cluster, with those custom kinds installed.
func NewSimulated(custom ...Kind) *Simulated {
	var installed []kinds.Kind
	for _, kind := range custom {
		installed = append(installed, kinds.Kind(kind))
	}
	return &Simulated{
		catalog: kinds.NewCatalog(installed),
		objects: map[schema.GroupKind]map[types.NamespacedName]metav1.Object{},
		stores:  map[schema.GroupKind]map[store.ShapeKey]store.Any{},
	}
}

// Put adds or replaces an object, which it takes over. That is an Unstructured,
// or the Go type that the kind was declared with.
func (s *Simulated) Put(kind schema.GroupKind, object metav1.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.objects[kind] == nil {
		s.objects[kind] = map[types.NamespacedName]metav1.Object{}
	}
	s.objects[kind][types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}] = object
	for _, records := range s.stores[kind] {
		records.Put(object)
	}
}

// Remove deletes the object with that namespace and name.
func (s *Simulated) Remove(kind schema.GroupKind, object metav1.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.objects[kind], types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()})
	for _, records := range s.stores[kind] {
		records.Remove(object)
	}
}

// Serve sets what the two metrics APIs answer to every query. It takes over the samples.
func (s *Simulated) Serve(usage map[string]PodSample, values []MetricSample, failure error) {
	var b usageBuilder
	for name, sample := range usage {
		b.put("", name, sample)
	}
	s.mu.Lock()
	s.usage, s.values, s.failure = b.build()[""], values, failure
	s.mu.Unlock()
	s.refreshed.NotifyAll()
}

// Now implements View.
func (*Simulated) Now() time.Time { return time.Now() }

// Recorded implements View.
func (*Simulated) Recorded() bool { return false }

func (s *Simulated) kind(_ context.Context, _ backend.Asker, name kinds.Name, _ bool) (kinds.Kind, error) {
	return s.catalog.Find(name)
}

func (s *Simulated) open(_ context.Context, _ backend.Asker, request tableRequest) (opened, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kind, key := request.kind.GroupKind, request.shape.stored().Key()
	if records := s.stores[kind][key]; records != nil {
		return opened{store: records}, nil
	}
	records := request.shape.stored().NewStore(request.kind)
	for _, object := range s.objects[kind] {
		records.Put(object)
	}
	if s.stores[kind] == nil {
		s.stores[kind] = map[store.ShapeKey]store.Any{}
	}
	s.stores[kind][key] = records
	return opened{store: records}, nil
}

func (s *Simulated) podSamples(_ context.Context, asker backend.Asker, _ string, _ metricsapi.PodCounts) (*Usage, error) {
	s.refreshed.Add(struct{}{}, asker.Waiter)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.usage, s.failure
}

func (s *Simulated) customMetric(_ context.Context, asker backend.Asker, _ MetricQuery) ([]MetricSample, error) {
	s.refreshed.Add(struct{}{}, asker.Waiter)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.values, s.failure
}
