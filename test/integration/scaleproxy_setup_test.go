package integration

import (
	"fmt"
	"io"
	"net/http"
	"runtime/pprof"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farscale/farscale/internal/fixture"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/scaleproxy/v1alpha1"
	"github.com/farscale/farscale/test/cluster"
)

func TestScaleProxySchema(t *testing.T) {
	r := newProxyRig(t)
	valid := bareKind().proxy("one", "one", "child: ' deploy / Web '")
	r.apply(valid)
	other := bareKind().proxy("other", "one", "")
	for want, manifest := range map[string]string{
		"targetRef is immutable":     bareKind().proxy("one", "two", ""),
		"must not be a ScaleProxy":   strings.Replace(other, "testcrds.group.test/v1alpha1, kind: BareKind", "farscale.dev/v1alpha1, kind: ScaleProxy", 1),
		"must be group/version":      strings.Replace(other, "testcrds.group.test/v1alpha1", "testcrds.group.test", 1),
		"greater than or equal to 0": bareKind().proxy("other", "one", "replicas: -1"),
		"child must be kind/name":    bareKind().proxy("other", "one", "child: web"),
		"spec.targetRef.name":        bareKind().proxy("other", "a/b", ""),
		"spec.targetRef.namespace":   bareKind().proxy("other", "one, namespace: default", ""),
	} {
		if err := shared.TryApply(t.Context(), r.ns, manifest); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

const latecomerCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: latecomers.testcrds.group.test}
spec:
  group: testcrds.group.test
  scope: Namespaced
  names: {kind: Latecomer, plural: latecomers}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: {size: {type: integer, maximum: 5}}}
`

func TestScaleProxyWaitsForAKindAndItsRights(t *testing.T) {
	r := newProxyRig(t,
		config.ProxiedKind{Group: "testcrds.group.test", Kind: "Latecomer", ReplicasPath: ".spec.size"},
		config.ProxiedKind{Kind: "ConfigMap"}, config.ProxiedKind{Kind: "Node", ReplicasPath: ".spec.size"},
	)
	r.start("")
	for kind, fix := range map[string]string{"ConfigMap": "replicasPath", "Node": "cluster-scoped"} {
		name := strings.ToLower(kind)
		r.apply(strings.Replace(proxiedKind{kind: kind}.proxy(name, name, ""), "testcrds.group.test/v1alpha1", "v1", 1))
		r.refuses(name, v1alpha1.ReasonKindNotScalable, fix)
	}

	k := proxiedKind{"Latecomer", "size"}
	r.apply(k.proxy("late", "late", ""))
	r.refuses("late", v1alpha1.ReasonKindNotInstalled, "install its CRD")
	r.pair(cacheKind(), "neighbour", 1)

	r.apply(latecomerCRD)
	t.Cleanup(func() { shared.Delete(t, "", "customresourcedefinition/latecomers.testcrds.group.test") })
	r.apply(k.target("late", 3))
	r.refuses("late", v1alpha1.ReasonForbidden, `{apiGroups: ["testcrds.group.test"], resources: [latecomers], verbs: [list, watch, get]}`)
	r.ask("neighbour", 2)
	r.settles("neighbour", 2, 1)

	r.grant("testcrds.group.test", "latecomers", "get, list, watch")
	r.settles("late", 3, 0)
	r.ask("late", 4)
	r.refuses("late", v1alpha1.ReasonForbidden, "verbs: [patch]")
	r.grant("testcrds.group.test", "latecomers", "get, list, watch, patch")
	r.settles("late", 4, 1)

	r.ask("late", 6)
	r.refuses("late", v1alpha1.ReasonWriteRejected, "less than or equal to 5")
	r.ask("late", 5)
	r.settles("late", 5, 2)
}

func TestScaleProxyServesOtherKindsWhileOneHangs(t *testing.T) {
	r := newProxyRig(t)
	var hanging, timedOut atomic.Int32
	r.beforeWrite.Store(new(func(request *http.Request) error {
		if strings.Contains(request.URL.Path, "/slow-") {
			hanging.Add(1)
			<-request.Context().Done()
			timedOut.Add(1)
		}
		return request.Context().Err()
	}))
	r.start("")
	for i := range 17 { // One more than the controller has workers.
		name := fmt.Sprint("slow-", i)
		r.apply(bareKind().target(name, 1), bareKind().proxy(name, name, ""))
	}
	r.pair(cacheKind(), "quick", 1)
	if got := hanging.Load() - timedOut.Load(); got > 4 {
		t.Errorf("one kind holds %d workers, want at most 4", got)
	}
}

func TestScaleProxyShowsItsWorkloadsSelector(t *testing.T) {
	r := newProxyRig(t)
	r.start("")
	k := bareKind()

	r.apply(fixture.Deployment{Name: "db", Metadata: "ownerReferences: [{apiVersion: testcrds.group.test/v1alpha1, kind: BareKind, name: db, uid: an-earlier-one}]"}.String())
	r.pair(k, "db", 1)
	r.shows("db", noPods, v1alpha1.ReasonNoWorkload, "owns no")

	r.apply(strings.Replace(cacheKind().target("middle", 1), "name: middle", "name: middle, "+r.ownedBy("BareKind/db"), 1))
	r.apply(strings.Replace(fixture.Deployment{Name: "store", Metadata: r.ownedBy("Cache/middle")}.String(), "Deployment", "StatefulSet", 1))
	r.shows("db", "app=store", v1alpha1.ReasonFound, "StatefulSet/store")

	r.apply(fixture.Deployment{Name: "router", Metadata: r.ownedBy("BareKind/db")}.String())
	r.shows("db", noPods, v1alpha1.ReasonSeveralWorkloads, "one of Deployment/router, StatefulSet/store")
	r.apply(k.proxy("db", "db", "child: Deploy/router"))
	r.shows("db", "app=router", v1alpha1.ReasonFound, "Deployment/router")
	shared.Delete(t, r.ns, "deployment/router")
	r.shows("db", noPods, v1alpha1.ReasonNoWorkload, "one of StatefulSet/store")
	r.apply(k.proxy("db", "db", "child: Stateful/store"))
	r.shows("db", noPods, v1alpha1.ReasonNoWorkload, "one of StatefulSet/store")
	r.settles("db", 1, 0)
}

func TestScaleProxyNamesTheRulesThatHideItsWorkload(t *testing.T) {
	r := newProxyRig(t)
	cluster.Must(t, shared.InstallCRDs(t.Context(), cluster.RolloutsCRDs))
	r.grant("testcrds.group.test", "mykinds", "get")
	r.start("")
	for _, name := range []string{"deep", "shallow", "rolled"} {
		r.pair(bareKind(), name, 1)
	}
	r.apply(strings.Replace(proxiedKind{"MyKind", "replicas"}.target("middle", 1), "name: middle", "name: middle, "+r.ownedBy("BareKind/deep"), 1))
	r.apply(fixture.Deployment{Name: "deep", Metadata: r.ownedBy("MyKind/middle")}.String())
	r.apply(fixture.Deployment{Name: "shallow", Metadata: r.ownedBy("BareKind/shallow")}.String())
	r.apply("{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: rolled, " + r.ownedBy("BareKind/rolled") + "}, " +
		"spec: {workloadRef: {apiVersion: apps/v1, kind: Deployment, name: template}}}")

	r.shows("deep", noPods, v1alpha1.ReasonNoWorkload, `{apiGroups: ["testcrds.group.test"], resources: [mykinds], verbs: [get, list, watch]}`)
	r.shows("rolled", noPods, v1alpha1.ReasonNoWorkload, "resources: [rollouts]")
	r.shows("shallow", "app=shallow", v1alpha1.ReasonFound, "Deployment/shallow")

	r.grant("testcrds.group.test", "mykinds", "list, watch")
	r.grant("argoproj.io", "rollouts", "list, watch")
	r.shows("deep", "app=deep", v1alpha1.ReasonFound, "Deployment/deep")
	r.shows("rolled", noPods, v1alpha1.ReasonNoWorkload, "Rollout/rolled has no selector yet")
	r.apply(fixture.Deployment{Name: "template", Metadata: r.ownedBy("BareKind/rolled")}.String())
	shared.Patch(t, r.ns, "rollout/rolled", "status: {selector: app=active}", "status")
	r.shows("rolled", "app=active", v1alpha1.ReasonFound, "Rollout/rolled")
}

func TestScaleProxyNoticesThatAKindGainsScale(t *testing.T) {
	r := newProxyRig(t, config.ProxiedKind{Group: "testcrds.group.test", Kind: "Grower"})
	crd := strings.NewReplacer("latecomer", "grower", "Latecomer", "Grower").Replace(latecomerCRD)
	r.apply(crd)
	t.Cleanup(func() { shared.Delete(t, "", "customresourcedefinition/growers.testcrds.group.test") })
	r.grant("testcrds.group.test", "growers", "get, list, watch")
	r.grant("testcrds.group.test", "growers/scale", "get, update")
	r.start("")
	k := proxiedKind{"Grower", "size"}
	r.apply(k.target("one", 3), k.proxy("one", "one", ""))
	r.refuses("one", v1alpha1.ReasonKindNotScalable, "has no /scale")

	r.apply(crd + "      subresources: {scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}")
	r.settles("one", 3, 0)
}

func TestScaleProxyKeepsItsWatchOnlyWhileItExists(t *testing.T) {
	r := newProxyRig(t)
	r.watchIdle = time.Second
	r.start("")
	r.pair(bareKind(), "quiet", 3)
	r.pair(cacheKind(), "deleted", 3)
	r.pair(cacheKind(), "also-deleted", 3)
	running := func(cacheWatches, waiters int) {
		t.Helper()
		cluster.EventuallyWithin(t, proxyTimeout, func() error {
			var stacks strings.Builder
			cluster.Must(t, pprof.Lookup("goroutine").WriteTo(&stacks, 2))
			gotWatches, gotWaiters := r.openWatches.containing("/caches"), strings.Count(stacks.String(), ".queueWhenWoken(")
			if gotWatches != cacheWatches || gotWaiters != waiters {
				return fmt.Errorf("%d watches of caches and %d waiters, want %d and %d", gotWatches, gotWaiters, cacheWatches, waiters)
			}
			return nil
		})
	}
	running(1, 3)

	// The watch of caches stops only after watchIdle, so by then the first proxy has been quiet for longer.
	shared.Delete(t, r.ns, "scaleproxy/deleted")
	shared.Delete(t, r.ns, "scaleproxy/also-deleted")
	running(0, 1)
	r.edit(bareKind(), "quiet", 5)
	r.settles("quiet", 5, 1)
}

func TestScaleProxyIsNotWokenByItsNeighbours(t *testing.T) {
	r := newProxyRig(t)
	r.start("")
	for _, name := range []string{"busy", "quiet"} {
		r.pair(bareKind(), name, 1)
		r.apply(fixture.Deployment{Name: name, Metadata: r.ownedBy("BareKind/" + name)}.String())
		r.shows(name, "app="+name, v1alpha1.ReasonFound, "")
	}
	// The first round gives the quiet proxy time to finish its own reconciles.
	var before int
	for round := range 6 {
		r.edit(bareKind(), "busy", round+2)
		r.settles("busy", round+2, int64(round+1))
		r.apply(fixture.Deployment{Name: "second", Metadata: r.ownedBy("BareKind/busy")}.String())
		r.shows("busy", noPods, v1alpha1.ReasonSeveralWorkloads, "")
		shared.Delete(t, r.ns, "deployment/second")
		r.shows("busy", "app=busy", v1alpha1.ReasonFound, "")
		if round == 0 {
			before = r.requests.containing("/barekinds/quiet")
		}
	}
	if got := r.requests.containing("/barekinds/quiet") - before; got != 0 {
		t.Errorf("changes to another proxy's objects caused %d requests for this one's target, want none", got)
	}
}

func TestScaleProxyStandbyIsReadyAndTakesOver(t *testing.T) {
	r := newProxyRig(t)
	stopLeader := r.start("")
	r.pair(bareKind(), "one", 3)
	standby := cluster.FreeAddress()
	r.start(standby.String())
	serves := func(path, want string) {
		t.Helper()
		cluster.EventuallyWithin(t, proxyTimeout, func() error {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, standby.URL()+path, nil)
			cluster.Must(t, err)
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				return err
			}
			defer func() { _ = response.Body.Close() }()
			if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK || !strings.Contains(string(body), want) {
				return fmt.Errorf("%s: %s, and no %q", path, response.Status, want)
			}
			return nil
		})
	}
	serves("/healthz", "ok")
	serves("/readyz", "ok")
	r.ask("one", 4)
	r.settles("one", 4, 1)
	serves("/metrics", "farscale_proxy_scalings_total 0")

	holder := func() string {
		lease, err := shared.Client.CoordinationV1().Leases(r.ns).Get(t.Context(), "farscale-proxy-controller", metav1.GetOptions{})
		cluster.Must(t, err)
		return *lease.Spec.HolderIdentity
	}
	leader := holder()
	stopLeader()
	if holder() == leader {
		t.Error("a clean stop kept the lease")
	}
	r.ask("one", 5)
	r.settles("one", 5, 2)
	serves("/metrics", "farscale_proxy_scalings_total 1")
	serves("/metrics", `farscale_proxies{reason="Synced"} 1`)
}
