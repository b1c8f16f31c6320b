package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/metrics/pkg/apis/custom_metrics"
	"sigs.k8s.io/custom-metrics-apiserver/pkg/provider"
	"sigs.k8s.io/custom-metrics-apiserver/pkg/provider/helpers"
)

// series is an entry of the values file, which test/cluster writes.
type series struct {
	Namespace  string            `json:"namespace"`
	Resource   string            `json:"resource"`
	Name       string            `json:"name"`
	Metric     string            `json:"metric"`
	Labels     labels.Set        `json:"labels"`
	Value      resource.Quantity `json:"value"`
	AgeSeconds int               `json:"ageSeconds"`
}

// fileProvider answers as prometheus-adapter does: it sums an object's matching
// series, and a described object need not exist.
type fileProvider struct {
	valuesFile string
	reads      io.Writer
	client     dynamic.Interface
	mapper     meta.ResettableRESTMapper
}

func newFileProvider(valuesFile string, reads io.Writer, config *rest.Config) (*fileProvider, error) {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	kinds, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	return &fileProvider{valuesFile, reads, client, restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(kinds))}, nil
}

func (p *fileProvider) GetMetricByName(_ context.Context, name types.NamespacedName, info provider.CustomMetricInfo, metricSelector labels.Selector) (*custom_metrics.MetricValue, error) {
	all, kind, err := p.read(name.Namespace, info)
	if err != nil {
		return nil, err
	}
	value, found := sum(all, kind, name.Name, metricSelector)
	if !found {
		return nil, provider.NewMetricNotFoundForError(info.GroupResource, info.Metric, name.Name)
	}
	return &value, nil
}

func (p *fileProvider) GetMetricBySelector(_ context.Context, namespace string, selector labels.Selector, info provider.CustomMetricInfo, metricSelector labels.Selector) (*custom_metrics.MetricValueList, error) {
	all, kind, err := p.read(namespace, info)
	if err != nil {
		return nil, err
	}
	names, err := helpers.ListObjectNames(p.mapper, p.client, namespace, selector, info)
	if err != nil {
		return nil, err
	}
	list := &custom_metrics.MetricValueList{}
	for _, name := range names {
		if value, found := sum(all, kind, name, metricSelector); found {
			list.Items = append(list.Items, value)
		}
	}
	return list, nil
}

func (p *fileProvider) ListAllMetrics() []provider.CustomMetricInfo {
	// The interface has no error here; each read reports a broken file.
	all, _ := p.load()
	// A file with null stands for an adapter that has yet to list its series.
	if all == nil {
		return nil
	}
	// Clients take a group version with no resources for a failed discovery.
	infos := []provider.CustomMetricInfo{{GroupResource: schema.GroupResource{Resource: "pods"}, Namespaced: true, Metric: "placeholder"}}
	for _, s := range all {
		info := provider.CustomMetricInfo{GroupResource: schema.ParseGroupResource(s.Resource), Namespaced: true, Metric: s.Metric}
		if !slices.Contains(infos, info) {
			infos = append(infos, info)
		}
	}
	return infos
}

// read counts a request, and returns the namespace's series of that metric and kind.
func (p *fileProvider) read(namespace string, info provider.CustomMetricInfo) ([]series, schema.GroupVersionKind, error) {
	if _, err := fmt.Fprintf(p.reads, "%s/%s\n", namespace, info.Metric); err != nil {
		return nil, schema.GroupVersionKind{}, err
	}
	kind, err := p.kindOf(info.GroupResource)
	if err != nil {
		return nil, kind, provider.NewMetricNotFoundError(info.GroupResource, info.Metric)
	}
	all, err := p.load()
	return slices.DeleteFunc(all, func(s series) bool {
		if s.Namespace != namespace || s.Metric != info.Metric {
			return true
		}
		described, err := p.kindOf(schema.ParseGroupResource(s.Resource))
		return err != nil || described != kind
	}), kind, err
}

func (p *fileProvider) kindOf(resource schema.GroupResource) (schema.GroupVersionKind, error) {
	if kind, err := p.mapper.KindFor(resource.WithVersion("")); err == nil {
		return kind, nil
	}
	p.mapper.Reset()
	return p.mapper.KindFor(resource.WithVersion(""))
}

func (p *fileProvider) load() (all []series, err error) {
	content, err := os.ReadFile(p.valuesFile)
	if err == nil {
		err = json.Unmarshal(content, &all)
	}
	return all, err
}

func sum(all []series, kind schema.GroupVersionKind, name string, metricSelector labels.Selector) (value custom_metrics.MetricValue, found bool) {
	age := 0
	for _, s := range all {
		if s.Name != name || !metricSelector.Matches(s.Labels) {
			continue
		}
		found = true
		age = max(age, s.AgeSeconds)
		value.Value.Add(s.Value)
		value.Metric.Name = s.Metric
		value.DescribedObject = custom_metrics.ObjectReference{
			APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Namespace: s.Namespace, Name: name,
		}
	}
	value.Timestamp = metav1.NewTime(time.Now().Add(-time.Duration(age) * time.Second))
	return value, found
}
