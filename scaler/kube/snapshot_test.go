package kube

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/manifest"
)

func snapshotOf(documents ...string) (Reader, error) {
	objects, err := manifest.Read("s.yaml", strings.NewReader("# A snapshot.\n"+strings.Join(documents, "\n---\n")), 1<<20)
	if err != nil {
		return Reader{}, err
	}
	view, err := NewSnapshot(objects)
	return Reader{View: view}, err
}

func TestKindsAsKubectlSpellsThem(t *testing.T) {
	r, err := snapshotOf(
		"{apiVersion: example.com/v1, kind: Cache, metadata: {name: a}}",
		"{apiVersion: other.io/v1, kind: Cache, metadata: {name: a}}",
		"{apiVersion: serving.knative.dev/v1, kind: Service, metadata: {name: a}}",
		"{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: a}}",
		`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: mice.zoo.io},
		  spec: {group: zoo.io, names: {kind: Mouse, plural: mice, shortNames: [ms]}, versions: [{name: v2}]}}`)
	if err != nil {
		t.Fatal(err)
	}
	for spelling, want := range map[string]string{
		"DEPLOY": "deployments.apps", "deployments.v1.apps": "deployments.apps", "Service": "services",
		"service.serving.knative.dev": "services.serving.knative.dev", "caches.other.io": "caches.other.io",
		"gateways": "gateways.gateway.networking.k8s.io", "ms": "mice.zoo.io", "Mouse": "mice.zoo.io",
	} {
		if kind, err := r.KindNamed(t.Context(), spelling); err != nil || kind.QualifiedResource() != want {
			t.Errorf("%s is %s, %v; want %s", spelling, kind.QualifiedResource(), err, want)
		}
	}
	if _, err := r.KindNamed(t.Context(), "Cache"); fault.ClassOf(err) != fault.InvalidArgument || !strings.Contains(err.Error(), "caches.example.com, caches.other.io") {
		t.Errorf("an ambiguous kind gives %v", err)
	}
}

func TestSnapshotsThatWouldCountWrongAreRefused(t *testing.T) {
	const onePod = "{apiVersion: v1, kind: Pod, metadata: {name: a}}"
	for phrase, documents := range map[string][]string{
		"s.yaml:4: Pod \"a\" differs": {onePod, "{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {b: c}}}"},
		"kind: Pod":                   {"{apiVersion: v1, kind: pod, metadata: {name: a}}"},
		"apiVersion: apps/v1":         {"{apiVersion: v1, kind: Deployment, metadata: {name: a}}"},
		"metadata.labels":             {"{apiVersion: v1, kind: Node, metadata: {name: a, labels: {pool: gpu.}}}"},
		"spec.replicas":               {"{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {replicas: '2'}}"},
		"kind: Node":                  {"{apiVersion: v1, kind: Ndoe, metadata: {name: a}}"},
		"is not a kind":               {"{apiVersion: v1, kind: Ｎode., metadata: {name: a}}"},
		"no metadata.name":            {"{apiVersion: v1, kind: Pod}"},
		"spec.containers":             {onePod, "{apiVersion: v1, kind: Pod, metadata: {name: b}, spec: {containers: app}}"},
	} {
		r, err := snapshotOf(documents...)
		if err == nil {
			_, err = r.Pods(t.Context())
		}
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("%v: got %v, want an error with %q", documents, err, phrase)
		}
	}
	if _, err := snapshotOf(onePod, onePod); err != nil {
		t.Errorf("an object that was saved twice: %v", err)
	}
}

func TestSavedMetricAnswersItsSelectorInAnySpelling(t *testing.T) {
	const value = "{describedObject: {apiVersion: v1, kind: Service, name: web}, metric: {name: hits, selector: {%s}}, value: %d}"
	r, err := snapshotOf("{apiVersion: custom.metrics.k8s.io/v1beta2, kind: MetricValueList, items: [" +
		fmt.Sprintf(value, "matchExpressions: [{key: code, operator: NotIn, values: [500]}]", 9) + ", " + fmt.Sprintf(value, "", 10) + "]}")
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]float64{"code!=500": 9, "code notin (500)": 9, "": 10} {
		selector, _ := labels.Parse(text)
		got, err := r.CustomMetric(t.Context(), MetricQuery{Namespace: "default", Kind: Services, Name: "web", Metric: "hits", Selector: selector})
		if err != nil || len(got) != 1 || got[0].Value != want {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func FuzzSnapshot(f *testing.F) {
	f.Add(`{apiVersion: a.io/v1, kind: A, metadata: {name: a, ownerReferences: [{kind: A, name: a}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: p, ownerReferences: [{kind: A, name: a}, {kind: A, name: a}]}, status: 1}`)
	f.Fuzz(func(t *testing.T, text string) {
		failed := func(err error) bool {
			if fault.ReasonOf(err) == fault.Panic {
				t.Fatal(err)
			}
			return err != nil
		}
		r, err := snapshotOf(text)
		if failed(err) {
			return
		}
		ref, _ := r.Resolve(t.Context(), Ref{Kind: "A", Name: "a"})
		root, err := r.Object(t.Context(), "default", ref)
		if failed(err) {
			return
		}
		family, err := r.Family(t.Context(), root)
		if failed(err) || failed(family.Hidden()) {
			return
		}
		visits := map[*Object]int{}
		family.Walk(root, func(o *Object) bool {
			if visits[o]++; visits[o] > 1 {
				t.Fatalf("%s is visited twice", o)
			}
			return true
		})
	})
}
