package gwin

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/internal/route"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/sourcetest"
	fake "github.com/farscale/farscale/test/yandex"
)

// fixture is a Balancer between a snapshot and the fake cloud. Objects are in
// the namespace "default", which may read every id unless a test says otherwise.
type fixture struct {
	t        *testing.T
	balancer *Balancer
	view     kube.View
}

func newFixture(t *testing.T, cloud *fake.Cloud, manifests string, changes ...func(*config.Config)) *fixture {
	t.Helper()
	cfg := config.Default()
	cfg.Freshness.FirstRead = time.Minute
	if cloud != nil {
		cfg.Yandex = cloud.Config(map[string][]string{"default": {"*"}})
	}
	for _, change := range changes {
		change(&cfg)
	}
	ctx, stop := context.WithCancel(t.Context())
	t.Cleanup(stop)
	balancer, err := New(cfg, backend.NewReader(ctx, cfg.Freshness, cfg.Limits))
	if err != nil {
		t.Fatal(err)
	}
	return &fixture{t, balancer, sourcetest.View(t, manifests)}
}

func (f *fixture) ask(object string, q Query) (*source.Request, Query) {
	f.t.Helper()
	request := &source.Request{Namespace: "default", Cluster: kube.Reader{View: f.view}, Evidence: &source.Evidence{}}
	kind, name, _ := strings.Cut(object, "/")
	var err error
	if q.Kind, err = request.Cluster.KindNamed(f.t.Context(), kind); err != nil {
		f.t.Fatal(err)
	}
	if q.Name = name; q.Measure == "" {
		q.Measure = "requests"
	}
	if q.Window == 0 {
		q.Window = 2 * time.Minute
	}
	return request, q
}

// read also checks that a poll, which gathers no evidence, agrees with explain.
func (f *fixture) read(object string, q Query) sourcetest.Result {
	f.t.Helper()
	request, q := f.ask(object, q)
	reading, err := f.balancer.Read(f.t.Context(), request, q)
	result := sourcetest.Result{Reading: reading, Evidence: *request.Evidence, Err: err}
	request.Evidence = nil
	if polled, pollErr := f.balancer.Read(f.t.Context(), request, q); err == nil && pollErr == nil && math.Abs(polled.Value-reading.Value) > 1e-9 {
		f.t.Errorf("a poll reads %v, and explain %v", polled.Value, reading.Value)
	}
	return result
}

// outcome is a value, or else a class of fault and a phrase of its message.
type outcome struct {
	value  float64
	class  fault.Class
	phrase string
}

func is(value float64) outcome      { return outcome{value: value} }
func invalid(phrase string) outcome { return outcome{class: fault.InvalidArgument, phrase: phrase} }
func noData(phrase string) outcome  { return outcome{class: fault.FailedPrecondition, phrase: phrase} }

func (want outcome) check(t *testing.T, got sourcetest.Result) {
	t.Helper()
	switch {
	case want.class != "":
		sourcetest.WantFault(t, got.Err, want.class, want.phrase)
	case got.Err != nil || math.Abs(got.Value-want.value) > 1e-9 || got.At.IsZero():
		t.Errorf("got %v at %v (%v), want %v", got.Value, got.At, got.Err, want.value)
	}
}

func document(apiVersion, kind, metadata, spec string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {%s}\nspec: {%s}\n", apiVersion, kind, metadata, spec)
}

// annotated takes Gwin's annotations as key=value, without their prefix.
func annotated(name string, annotations []string) string {
	var pairs []string
	for _, annotation := range annotations {
		key, value, _ := strings.Cut(annotation, "=")
		pairs = append(pairs, fmt.Sprintf("%s%s: %q", route.GwinPrefix, key, value))
	}
	return "name: " + name + ", labels: {app: " + name + "}, annotations: {" + strings.Join(pairs, ", ") + "}"
}

const (
	attachParent  = "parentRefs: [{group: gwin.yandex.cloud, kind: Attach, name: attach}], "
	gatewayParent = "parentRefs: [{name: gateway}], "
	oneRule       = "rules: [{name: main, backendRefs: [{name: web}]}]"
	twoRules      = "rules: [{name: main, backendRefs: [{name: web}]}, {name: api, backendRefs: [{name: api}]}]"
)

func routeYAML(spec string, annotations ...string) string {
	return document(kinds.GatewayGroup+"/v1", "HTTPRoute", annotated("web", annotations), spec)
}

func serviceYAML(annotations ...string) string {
	return document("v1", "Service", annotated("web", annotations), "")
}

func gwinYAML(kind, name, spec string) string {
	return document(kinds.GwinGroup+"/v1", kind, "name: "+name, spec)
}

func groupYAML(name, id, backends string) string {
	return gwinYAML("IngressBackendGroup", name, "attach: {backendGroup: {id: '"+id+"'}}, backends: ["+backends+"]")
}

func ingressYAML(name string, backends ...string) string {
	return document("networking.k8s.io/v1", "Ingress", "name: "+name, "rules: [{http: {paths: [{backend: "+strings.Join(backends, "}, {backend: ")+"}]}}]")
}

func toGroup(name string) string {
	return "{resource: {apiGroup: gwin.yandex.cloud, kind: IngressBackendGroup, name: " + name + "}}"
}
