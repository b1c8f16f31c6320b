package integration

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/scaleproxy/v1alpha1"
	"github.com/farscale/farscale/test/cluster"
)

const searchCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: searches.testcrds.group.test}
spec:
  group: testcrds.group.test
  scope: Namespaced
  names: {kind: Search, plural: searches}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`

func TestScaleProxyScalesItemsOfAList(t *testing.T) {
	r := newProxyRig(t, config.ProxiedKind{Group: "testcrds.group.test", Kind: "Search", ReplicasPath: ".spec.nodeSets[name].count"})
	r.apply(searchCRD)
	t.Cleanup(func() { shared.Delete(t, "", "customresourcedefinition/searches.testcrds.group.test") })
	r.grant("testcrds.group.test", "searches", "get, list, watch, patch")
	r.start("")
	search := proxiedKind{kind: "Search"}
	r.apply(`{apiVersion: testcrds.group.test/v1alpha1, kind: Search, metadata: {name: logs}, spec: {nodeSets: [
  {name: master, count: 3, roles: [master]}, {name: hot, count: 2}, {name: warm, count: 1}, {name: cold, count: 1}]}}`)
	agrees := func(name string, count int) {
		t.Helper()
		r.waitFor(name, func(proxy *v1alpha1.ScaleProxy, ready *metav1.Condition) bool {
			return ready.Status == metav1.ConditionTrue && int(*proxy.Spec.Replicas) == count && int(*proxy.Status.Replicas) == count
		})
	}
	has := func(want string) {
		t.Helper()
		object, err := shared.Get(t.Context(), r.ns, "searches.testcrds.group.test/logs")
		cluster.Must(t, err)
		if items, _, _ := unstructured.NestedSlice(object.Object, "spec", "nodeSets"); fmt.Sprint(items) != want {
			t.Fatalf("the node sets are %v, want %s", items, want)
		}
	}
	items := []string{"hot", "warm", "cold"}
	for i, item := range items {
		r.apply(search.proxy(item, "logs", "item: "+item))
		agrees(item, []int{2, 1, 1}[i])
	}

	// The proxies write at the same time, and no request is lost to another's write.
	for round := 1; round <= 5; round++ {
		for i, item := range items {
			r.ask(item, 10*round+i)
		}
		for i, item := range items {
			agrees(item, 10*round+i)
		}
	}
	has("[map[count:3 name:master roles:[master]] map[count:50 name:hot] map[count:51 name:warm] map[count:52 name:cold]]")

	shared.Patch(t, r.ns, "searches.testcrds.group.test/logs", "spec: {nodeSets: [{name: warm, count: 51}, {name: hot, count: 7}]}")
	agrees("hot", 7)
	r.refuses("cold", v1alpha1.ReasonNoReplicaCount, `has no item "cold" in .spec.nodeSets`)
	r.ask("warm", 0)
	agrees("warm", 0)
	has("[map[count:0 name:warm] map[count:7 name:hot]]")

	r.apply(search.proxy("none", "logs", ""), search.proxy("twin", "logs", "item: hot"), cacheKind().target("plain", 1), cacheKind().proxy("plain", "plain", "item: hot"))
	r.refuses("none", v1alpha1.ReasonNoReplicaCount, "set spec.item to one of hot, warm")
	r.refuses("twin", v1alpha1.ReasonDuplicate, "the older ScaleProxy hot")
	r.refuses("plain", v1alpha1.ReasonNoReplicaCount, "is in no list")
	if err := shared.TryApply(t.Context(), r.ns, search.proxy("hot", "logs", "item: warm")); err == nil || !strings.Contains(err.Error(), "item is immutable") {
		t.Errorf("changing the item gives %v", err)
	}
}

func TestScaleProxySaysWhenItsWritesAreUndone(t *testing.T) {
	r := newProxyRig(t)
	r.start("")
	r.pair(cacheKind(), "fought", 2)
	for round := range int64(3) {
		r.ask("fought", 5)
		r.settles("fought", 5, 2*round+1)
		r.edit(cacheKind(), "fought", 2)
		r.settles("fought", 2, 2*round+2)
		r.waitFor("fought", func(proxy *v1alpha1.ScaleProxy, _ *metav1.Condition) bool {
			return meta.IsStatusConditionTrue(proxy.Status.Conditions, v1alpha1.ConditionWritesUndone) == (round == 2)
		})
	}
}
