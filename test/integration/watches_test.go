package integration

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farscale/farscale/internal/fixture"
	"github.com/farscale/farscale/scaler/diagnose"
	"github.com/farscale/farscale/test/cluster"
)

// openWatches returns the resource of each open watch, with any field selector.
func (r *liveRig) openWatches() (open []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, request := range r.requests {
		if query := request.URL.Query(); query.Has("watch") && request.Context().Err() == nil {
			open = append(open, strings.TrimSpace(path.Base(request.URL.Path)+" "+query.Get("fieldSelector")))
		}
	}
	slices.Sort(open)
	return open
}

func TestAKindHasOneWatch(t *testing.T) {
	t.Parallel()
	cluster.Must(t, shared.InstallCRDs(t.Context(), cluster.KEDACRDs))
	r := newLiveRig(t, onlyEvents)
	shared.Apply(t, r.namespace, openCRD(r.group(), "v1", "Pool", ""))
	add := func(apiVersion, kind, owner, spec string) {
		above, err := shared.Get(t.Context(), r.namespace, owner)
		cluster.Must(t, err)
		shared.Apply(t, r.namespace, fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: db, ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s}]}, spec: {%s}}",
			apiVersion, kind, above.GetAPIVersion(), above.GetKind(), above.GetName(), above.GetUID(), spec))
	}
	add("v1", "Service", "configmap/rule", "clusterIP: None")
	add("v1", "Pod", "service/db", "containers: [{name: app, image: app}]")
	add(r.group()+"/v1", "Pool", "deployment/web", "replicas: 3")
	const podsOf = "source: workload, measure: readyPods, targetValue: '1', object: "
	var triggers []string
	for _, keys := range []string{
		ruleOfSeven + ", fitsTarget: 'true'", webReplicas, webPods, podsOf + "ConfigMap/rule", podsOf + "Service/db",
		"source: workload, measure: replicas, targetValue: '1', object: pools." + r.group() + "/db",
	} {
		triggers = append(triggers, "{type: external, metricType: Value, metadata: {"+keys+"}}")
	}
	shared.Apply(t, r.namespace, fixture.Deployment{Name: "app"}.String()+fixture.ScaledObject{Name: "app", Triggers: triggers}.String())

	r.reads(ruleOfSeven, 7)
	r.reads(podsOf+"ConfigMap/rule", 0)
	_, _ = r.read("source: traffic, targetValue: '1', object: Service/db") // It fails for lack of a route, after it has read Services and Ingresses.
	response, err := new(diagnose.Diagnoser).Explain(t.Context(), r.engine, diagnose.Query{Namespace: r.namespace})
	cluster.Must(t, err)
	for _, trigger := range response.GetScaledObjects()[0].GetTriggers() {
		if trigger.GetError() != "" {
			t.Errorf("trigger %d: %s", trigger.GetIndex()+1, trigger.GetError())
		}
	}
	cluster.Eventually(t, func() error {
		open := r.openWatches()
		for _, want := range []string{"configmaps metadata.name=rule", "services", "deployments", "pods", "scaledobjects", "pools", "customresourcedefinitions metadata.name=pools." + r.group()} {
			if !slices.Contains(open, want) {
				return fmt.Errorf("the open watches %q lack %q", open, want)
			}
		}
		return nil
	})
	cluster.Consistently(t, 1, func() error {
		if open := r.openWatches(); slices.Contains(open, "customresourcedefinitions") || len(slices.Compact(slices.Clone(open))) < len(open) {
			return fmt.Errorf("the open watches are %q, want one for each kind, and CRDs by name", open)
		}
		return nil
	})
}

func TestLargeConfigMapsAreNotRead(t *testing.T) {
	t.Parallel()
	const size = 1_000_000
	r := newLiveRig(t, onlyEvents)
	configMaps := shared.Client.CoreV1().ConfigMaps(r.namespace)
	for i := range 20 {
		_, err := configMaps.Create(t.Context(), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("dashboard-", i)}, Data: map[string]string{"json": strings.Repeat("x", size)},
		}, metav1.CreateOptions{})
		cluster.Must(t, err)
	}
	r.reads(ruleOfSeven, 7)
	shared.Patch(t, r.namespace, "configmap/rule", `data: {ladder: '{"nodesToReplicas": [[0, 8]]}'}`)
	eventuallyReads := func(keys string, want float64) {
		cluster.Eventually(t, func() error {
			if got, err := r.read(keys); got != want {
				return errors.Join(fmt.Errorf("got %v, want %v", got, want), err)
			}
			return nil
		})
	}
	eventuallyReads(ruleOfSeven, 8)

	// A ConfigMap between an object and its pods is found among the metadata of them all.
	own := func(kind, name, owner, rest string) {
		above, err := shared.Get(t.Context(), r.namespace, owner)
		cluster.Must(t, err)
		shared.Apply(t, r.namespace, fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {name: %s, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: %s, uid: %s}]}, %s}",
			kind, name, above.GetName(), above.GetUID(), rest))
	}
	const podsOfRule = "source: workload, measure: replicas, targetValue: '1', object: ConfigMap/rule, podSelector: '!app'"
	for i, name := range []string{"listed", "watched"} {
		own("ConfigMap", name, "configmap/rule", "data: {}")
		own("Pod", name, "configmap/"+name, "spec: {containers: [{name: app, image: app}]}")
		eventuallyReads(podsOfRule, float64(i+1))
	}
	if received := r.configMapBytes.Load(); received > size {
		t.Errorf("%d bytes of ConfigMaps were read", received)
	}
}
