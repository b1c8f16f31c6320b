package integration

import (
	"strings"
	"testing"

	"github.com/farscale/farscale/internal/enginetest"
	"github.com/farscale/farscale/internal/fixture"
	"github.com/farscale/farscale/scaler/diagnose"
	"github.com/farscale/farscale/test/cluster"
)

// The API server accepts this tolerance, on which Kubernetes' own parser never returns.
func TestAnUnreadableScaledObjectIsReportedAndFailsAlone(t *testing.T) {
	cluster.Must(t, shared.InstallCRDs(t.Context(), cluster.KEDACRDs))
	namespace, triggers := shared.Namespace(t), []string{"{type: external, metadata: {source: workload, measure: replicas, targetValue: '1'}}"}
	shared.Apply(t, namespace, fixture.Deployment{Name: "good", Replicas: 2}.String()+fixture.ScaledObject{Name: "good", Triggers: triggers}.String()+fixture.ScaledObject{
		Name: "bad", Triggers: triggers, Spec: `advanced: {horizontalPodAutoscalerConfig: {behavior: {scaleUp: {tolerance: "1e-999999999"}}}}`,
	}.String())
	t.Cleanup(func() { shared.Delete(t, namespace, "scaledobject/bad") }) // No controller empties a deleted namespace.

	response, err := new(diagnose.Diagnoser).Explain(t.Context(), enginetest.NewLive(t, shared.Config, patientConfig()).Engine, diagnose.Query{Namespace: namespace})
	cluster.Must(t, err)
	got := response.GetScaledObjects()
	if len(got) != 2 || got[1].GetReplicas().GetValue() != 2 {
		t.Fatalf("got %v", got)
	}
	if f := got[0].GetFindings(); len(f) != 1 || f[0].GetCode() != "Unreadable" || !strings.Contains(f[0].GetMessage(), "scaleUp.tolerance") {
		t.Errorf("got %v", got[0])
	}
	if text, warnings := takeSnapshot(t, shared.Config, namespace); !strings.Contains(warnings, `not saved: ScaledObject "bad"`) || !strings.Contains(text, "name: good") {
		t.Errorf("the warnings are %q, of:\n%s", warnings, text)
	}
}
