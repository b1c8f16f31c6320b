package kube_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/farscale/farscale/internal/enginetest"
	"github.com/farscale/farscale/internal/fixture"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/manifest"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

func parse[T any](t *testing.T, text string) (parsed T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &parsed); err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestAnUnreadableObjectFailsOnlyTheReadingsThatCountIt(t *testing.T) {
	owned := func(apiVersion, kind, name, app, ownerKind, owner, rest string) string {
		ownerVersion := map[string]string{"StatefulSet": "apps/v1", "ConfigMap": "v1", "Store": "example.com/v1", "Shard": "example.com/v1"}[ownerKind]
		return "{apiVersion: " + apiVersion + ", kind: " + kind + ", metadata: {name: " + name + ", namespace: default, uid: " + name + ", labels: {app: " + app +
			"}, ownerReferences: [{apiVersion: " + ownerVersion + ", kind: " + ownerKind + ", name: " + owner + ", uid: " + owner + "}]}, " + rest + "}"
	}
	const running, unreadable = "spec: {containers: [{name: app}]}", "status: 1"
	cluster := []string{
		fixture.Node{Name: "a"}.String(),
		"{apiVersion: example.com/v1, kind: Store, metadata: {name: store, uid: store}}",
		"{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: web, uid: web}}",
		owned("apps/v1", "StatefulSet", "db", "db", "Store", "store", ""),
		owned("example.com/v1", "Shard", "shard", "db", "Store", "store", ""),
		owned("v1", "Pod", "web-0", "web", "StatefulSet", "web", running),
		owned("v1", "Pod", "db-0", "db", "StatefulSet", "db", running),
	}
	const readyPods = "source: workload, measure: readyPods, "
	triggers := map[string]string{
		"nodes":    "source: cluster, measure: nodes",
		"web":      readyPods + "object: sts/web",
		"selector": readyPods + "podSelector: app=web",
		"store":    readyPods + "object: Store/store, podSelector: app=db",
	}
	for name, test := range map[string]struct{ object, fails string }{
		"a node":                     {"{apiVersion: v1, kind: Node, metadata: {name: b}, status: 1}", "nodes"},
		"a pod":                      {owned("v1", "Pod", "web-1", "web", "StatefulSet", "web", unreadable), "web selector"},
		"a kind's only pod":          {owned("v1", "Pod", "shard-0", "db", "Shard", "shard", unreadable), "store"},
		"a pod in another namespace": {"{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: other, labels: {app: web}}, status: 1}", ""},
	} {
		// explain -f lays manifests on the cluster, which must not hide the object.
		applied, err := manifest.Read("file", strings.NewReader(fixture.Node{Name: "a"}.String()+"---\n{apiVersion: v1, kind: Pod, metadata: {name: new}}"), 1<<20)
		if err != nil {
			t.Fatal(err)
		}
		watched := kube.Receiving{View: sourcetest.View(t, cluster...), Objects: []*unstructured.Unstructured{parse[*unstructured.Unstructured](t, test.object)}}
		overlay, err := kube.NewOverlay(watched, applied)
		if err != nil {
			t.Fatal(err)
		}
		for _, view := range []kube.View{watched, overlay} {
			e := enginetest.New(t, view, config.Default())
			for trigger, keys := range triggers {
				result, err := e.Read(t.Context(), source.Caller{Name: "app", Metadata: parse[map[string]string](t, "{targetValue: '1', "+keys+"}")})
				if fails := strings.Contains(test.fails, trigger); fails && (err == nil || !strings.Contains(err.Error(), "cannot be read")) || !fails && (err != nil || result.Value != 1) {
					t.Errorf("with %s unreadable, %s reads %v (%v) on a %T", name, trigger, result.Value, err, view)
				}
			}
		}
	}
}

func TestAnUnreadableOwnerStillOwns(t *testing.T) {
	view := kube.Receiving{View: sourcetest.View(t), Objects: []*unstructured.Unstructured{
		parse[*unstructured.Unstructured](t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: owner, namespace: default}, data: 1}"),
	}}
	if _, err := (kube.Reader{View: view}).Object(t.Context(), "default", kube.Reference{Kind: kube.ConfigMaps.GroupKind, Name: "owner"}); err != nil {
		t.Error(err)
	}
}

func TestAPanicInDecodingFailsOneObject(t *testing.T) {
	type record struct{ kube.Meta }
	shape := kube.Declare(kube.Saved{}, func(pod *corev1.Pod) *record {
		_ = pod.Spec.Containers[0]
		return &record{}
	})
	scope := kube.NewScope(kube.Receiving{View: sourcetest.View(t), Objects: []*unstructured.Unstructured{
		parse[*unstructured.Unstructured](t, "{apiVersion: v1, kind: Pod, metadata: {name: bad, namespace: shop}}"),
		parse[*unstructured.Unstructured](t, "{apiVersion: v1, kind: Pod, metadata: {name: good, namespace: shop}, spec: {containers: [{name: app}]}}"),
	}}, "shop", kube.Grant{})
	pods, err := kube.Open(t.Context(), kube.Reader{View: scope}, kube.Pods, shape)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := pods.Get("shop", "good"); err != nil || scope.Err() != nil {
		t.Errorf("the other pod gives %v, and its reading %v", err, scope.Err())
	}
	if _, err := pods.Get("shop", "bad"); fault.ReasonOf(err) != fault.Panic {
		t.Errorf("the pod gives %v", err)
	}
	if pods.Select("shop", labels.Everything()); fault.ReasonOf(scope.Err()) != fault.Panic {
		t.Errorf("a list that lacks the pod gives %v", scope.Err())
	}
}

// indexOfPods returns the size of an index of the pods, and counts the times that it is built.
func indexOfPods(t *testing.T, scope *kube.Scope, builds *int) int {
	t.Helper()
	pods, err := kube.Reader{View: scope}.Pods(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return kube.Index(pods, "size", func(all []*kube.Pod) int {
		*builds++
		return len(all)
	})
}

func TestAnIndexThatLacksAnObjectFailsOnlyItsNamespace(t *testing.T) {
	view := kube.Receiving{View: sourcetest.View(t, "{apiVersion: v1, kind: Pod, metadata: {name: good, namespace: shop}}"), Objects: []*unstructured.Unstructured{
		parse[*unstructured.Unstructured](t, "{apiVersion: v1, kind: Pod, metadata: {name: bad, namespace: shop}, status: 1}"),
	}}
	for _, c := range []struct {
		caller, reads string
		fails         bool
	}{{"shop", "", true}, {"bank", "shop", true}, {"bank", "", false}, {"bank", "post", false}} {
		scope := kube.NewScope(view, c.caller, kube.Grant{Namespace: c.reads, Everything: true})
		if size := indexOfPods(t, scope, new(0)); size != 1 || c.fails != (scope.Err() != nil) {
			t.Errorf("%+v gives %d pods and %v", c, size, scope.Err())
		}
	}
}

func TestAFailedReadingDoesNotRebuildAnIndex(t *testing.T) {
	scope, builds := kube.NewScope(sourcetest.View(t), "shop", kube.Grant{Everything: true}), 0
	_ = scope.DenyBackend()
	for range 3 {
		indexOfPods(t, scope, &builds)
	}
	if builds != 1 {
		t.Errorf("it was built %d times", builds)
	}
}

func TestAnUnreadableRouteFailsItsServicesTraffic(t *testing.T) {
	view := kube.Receiving{View: sourcetest.View(t, "{apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}}"), Objects: []*unstructured.Unstructured{
		parse[*unstructured.Unstructured](t, "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: bad, namespace: shop}, spec: 1}"),
	}}
	cfg := config.Default()
	cfg.Access = config.AccessOpen
	e := enginetest.New(t, view, cfg)
	for _, caller := range []string{"shop", "bank"} {
		metadata := parse[map[string]string](t, "{source: traffic, namespace: shop, object: Service/web, controller: ingress-nginx, targetValue: '1'}")
		if _, err := e.Read(t.Context(), source.Caller{Namespace: caller, Name: "app", Metadata: metadata}); err == nil || !strings.Contains(err.Error(), "cannot be read") {
			t.Errorf("from %s: %v", caller, err)
		}
	}
}
