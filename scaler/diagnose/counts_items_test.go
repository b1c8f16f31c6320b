package diagnose_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/farscale/farscale/internal/enginetest"
	"github.com/farscale/farscale/internal/fixture"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/diagnose"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

func TestAnItemIsNotTakenForItsNeighbours(t *testing.T) {
	cfg := config.Default()
	cfg.ScaleProxy.Kinds = []config.ProxiedKind{{Group: "example.com", Kind: "Database", ReplicasPath: ".spec.groups[name].count"}}
	proxy := func(item, more string) string {
		return fmt.Sprintf("---\n{apiVersion: farscale.dev/v1alpha1, kind: ScaleProxy, metadata: {name: %s}, spec: {targetRef: {%s}, item: %[1]s, %[3]s}}\n", item, onDatabase, more)
	}
	groups := strings.Replace(database(0, 0), "members: 0", "groups: [{name: small, count: 2}, {name: large, count: 9}]", 1)
	small, large := pods{count: 2, load: 75}, pods{count: 9, load: 50}
	children := groups + child("StatefulSet/small", small) + child("StatefulSet/large", large)
	withChildren := children + proxy("small", "child: sts/small") + proxy("large", "child: sts/large")
	// As in a Ray cluster, the resource itself owns the pods of all groups.
	ownPods := func(group string, p pods) string {
		p.owner, p.app = "Database/db", group
		return strings.ReplaceAll(p.String(), "name: db-", "name: "+group+"-")
	}
	direct := groups + ownPods("small", small) + ownPods("large", large) + proxy("small", "") + proxy("large", "")
	const follow = "source: workload, measure: replicas, targetValue: '3', object: "

	for _, c := range []countCase{
		{name: "its child", trigger: cpu, objects: withChildren, want: 3},
		{name: "children are no shards of one item", trigger: cpu, objects: children + proxy("small", ""), want: 2, fails: "set child to the one of item"},
		{name: "the pods of all items", trigger: cpu, objects: direct, want: 2, fails: "podSelector"},
		{name: "its own pods", trigger: cpu + ", object: Database/db, podSelector: app=small", objects: direct, want: 3},
		{name: "it follows another item", trigger: follow + "ScaleProxy/large", objects: withChildren, want: 3},
		{name: "it follows another item with no child", trigger: follow + "ScaleProxy/large", objects: direct, want: 3},
		{name: "it cannot follow itself", trigger: follow + "ScaleProxy/small", objects: withChildren, want: 2, fails: "feed its own count back"},
	} {
		t.Run(c.name, func(t *testing.T) {
			view := sourcetest.View(t, c.objects, fixture.ScaledObject{
				Name: "it", Target: "apiVersion: farscale.dev/v1alpha1, kind: ScaleProxy, name: small",
				Spec: "minReplicaCount: 1", Triggers: []string{"{type: external-push, metadata: {" + c.trigger + "}}"},
			}.String())
			response, err := new(diagnose.Diagnoser).Explain(t.Context(), enginetest.New(t, view, cfg), diagnose.Query{Namespace: "default", Name: "it"})
			if err != nil {
				t.Fatal(err)
			}
			got := response.GetScaledObjects()[0]
			if failure := got.GetTriggers()[0].GetError(); got.GetReplicas().GetValue() != c.want || (failure == "") != (c.fails == "") || !strings.Contains(failure, c.fails) {
				t.Errorf("%d replicas and the error %q; want %d and %q", got.GetReplicas().GetValue(), failure, c.want, c.fails)
			}
		})
	}
}
