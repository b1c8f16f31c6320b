package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/source/sourcetest"
	"github.com/farscale/farscale/test/cluster"
)

// openCRD defines a namespaced kind that takes any field. scale holds the fields of its /scale, if it has one.
func openCRD(group, version, kind, scale string) string {
	if scale != "" {
		scale = ", subresources: {scale: {" + scale + "}}"
	}
	return fmt.Sprintf(`---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[4]s.%[1]s}, spec: {
  group: %[1]s, scope: Namespaced, names: {kind: %[3]s, plural: %[4]s},
  versions: [{name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}%[5]s}]}}
`, group, version, kind, strings.ToLower(kind)+"s", scale)
}

// group is an API group that no other test uses.
func (r *liveRig) group() string { return r.namespace + ".example.com" }

func (r *liveRig) discoveries() (count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, request := range r.requests {
		if request.URL.Path == "/apis" {
			count++
		}
	}
	return count
}

func TestOnlyAKindThatATriggerLacksSpeedsUpDiscovery(t *testing.T) {
	t.Parallel()
	r := newLiveRig(t, func(cfg *config.Config) { cfg.Freshness.Failure = 100 * time.Millisecond })
	// staysQuiet allows for one discovery that is under way, and the one of each minute.
	staysQuiet := func(poll func()) {
		t.Helper()
		poll()
		before := r.discoveries()
		cluster.Consistently(t, 1, func() error {
			if poll(); r.discoveries() > before+2 {
				return fmt.Errorf("%d discoveries", r.discoveries()-before)
			}
			return nil
		})
	}
	type record struct{ kube.Meta }
	shape := kube.Declare(kube.Saved{}, func(*struct{}) *record { return &record{} })
	staysQuiet(func() {
		_, err := kube.OpenOptional(t.Context(), r.engine.Reader(r.namespace), schema.GroupKind{Group: r.group(), Kind: "Route"}, shape)
		cluster.Must(t, err)
	})

	// With no CRD of ScaledObjects, a trigger that looks for its caller would keep discovery fast.
	cluster.Must(t, shared.InstallCRDs(t.Context(), cluster.KEDACRDs))
	keys := "source: workload, measure: replicas, targetValue: '1', object: pools." + r.group() + "/db"
	_, err := r.read(keys)
	sourcetest.WantFault(t, err, fault.NotFound, "pools")
	pushed := r.follow(t.Context(), keys)
	shared.Apply(t, r.namespace, openCRD(r.group(), "v1", "Pool", ""))
	installed := time.Now()
	shared.Apply(t, r.namespace, "{apiVersion: "+r.group()+"/v1, kind: Pool, metadata: {name: db}, spec: {replicas: 3}}")
	if pushed(1); time.Since(installed) > 20*time.Second {
		t.Errorf("the kind was noticed after %s", time.Since(installed))
	}
	staysQuiet(func() { r.reads(keys, 3) })
}

func TestAScaleTargetsCountsAndSelector(t *testing.T) {
	t.Parallel()
	const (
		fields = "spec: {replicas: 1, size: 2, pool: {servers: 3}}, status: {replicas: 4, size: 5, selector: app=usual, labels: app=own}"
		own    = "specReplicasPath: .spec.size, statusReplicasPath: .status.size, labelSelectorPath: .status.labels"
	)
	group := shared.Namespace(t) + ".example.com"
	shared.Apply(t, "", openCRD(group, "v1", "Pool", own)+openCRD(group, "v1", "Plain", ""))
	rig := func(adjust func(*config.Config)) *liveRig {
		r := newLiveRig(t, adjust)
		for _, kind := range []string{"Pool", "Plain"} {
			shared.Apply(t, r.namespace, "{apiVersion: "+group+"/v1, kind: "+kind+", metadata: {name: db}, "+fields+"}")
		}
		return r
	}
	shows := func(r *liveRig, kind, want string) error {
		o, err := r.engine.Reader(r.namespace).Object(t.Context(), r.namespace, kube.Reference{Kind: schema.GroupKind{Group: group, Kind: kind}, Name: "db"})
		if err != nil {
			return err
		}
		if got := fmt.Sprintf("%d %d %s", *o.Replicas, *o.StatusReplicas, o.Selector); got != want {
			return fmt.Errorf("%s shows %q, want %q", kind, got, want)
		}
		return nil
	}

	// The CRDs' watches do not count against the limit.
	r := rig(func(cfg *config.Config) { cfg.Limits.WatchedKinds = 2 })
	cluster.Must(t, shows(r, "Pool", "2 5 app=own"))
	cluster.Must(t, shows(r, "Plain", "1 4 app=usual"))

	configured := rig(func(cfg *config.Config) {
		cfg.ScaleProxy.Kinds = []config.ProxiedKind{{Group: group, Kind: "Plain", ReplicasPath: ".spec.pool.servers"}}
	})
	cluster.Must(t, shows(configured, "Plain", "3 4 app=usual"))
	configured.reads("source: workload, measure: replicas, targetValue: '1', object: plains."+group+"/db", 3)

	forbidden := rig(onlyEvents)
	forbidden.forbidden = "customresourcedefinitions"
	cluster.Must(t, shows(forbidden, "Pool", "1 4 app=usual"))

	shared.Apply(t, "", openCRD(group, "v1", "Pool", "specReplicasPath: .spec.pool.servers, statusReplicasPath: .status.replicas"))
	cluster.Eventually(t, func() error { return shows(r, "Pool", "3 4 ") })
}
