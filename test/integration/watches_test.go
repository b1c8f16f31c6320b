package integration

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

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
