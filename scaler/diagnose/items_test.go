package diagnose

import (
	"testing"

	"github.com/farscale/farscale/internal/enginetest"
	"github.com/farscale/farscale/internal/fixture"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

func TestANewProxyStartsFromItsItemsCount(t *testing.T) {
	cfg := config.Default()
	cfg.ScaleProxy.Kinds = []config.ProxiedKind{{Group: "example.com", Kind: "Thing", ReplicasPath: ".spec.groups[name].count"}}
	const ownedByThing = "ownerReferences: [{kind: Thing, name: one}]"
	view := sourcetest.View(t,
		scaler(onProxy, ours(`source: workload, measure: cpu, targetUtilization: "60"`)),
		`{apiVersion: farscale.dev/v1alpha1, kind: ScaleProxy, metadata: {name: one},
  spec: {targetRef: {apiVersion: example.com/v1, kind: Thing, name: one}, item: web, child: deploy/web}}`,
		thingCRD(""), thing(`spec: {groups: [{name: other, count: 9}, {name: web, count: 2}]}`),
		fixture.Deployment{Name: "other", Replicas: 9, Metadata: ownedByThing}.String(),
		fixture.Deployment{Name: "web", Replicas: 2, Metadata: ownedByThing}.String(),
		pod("a", "True", ""), pod("b", "True", ""))
	response, err := new(Diagnoser).Explain(t.Context(), enginetest.New(t, view, cfg), Query{Namespace: "default", Name: "it"})
	if err != nil {
		t.Fatal(err)
	}
	if got := response.GetScaledObjects()[0]; countIn(got.GetCurrentReplicas()) != 2 || countIn(got.GetReplicas()) != 3 || len(got.GetFindings()) > 0 {
		t.Errorf("two pods at 90%% against 60%% give %v", got)
	}
}
