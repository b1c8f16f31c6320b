package diagnose

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/farscale/farscale/internal/enginetest"
	"github.com/farscale/farscale/internal/fixture"
	pb "github.com/farscale/farscale/proto/farscale/v1"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/engine"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/clustersize"
	"github.com/farscale/farscale/scaler/source/sourcetest"
	"github.com/farscale/farscale/scaler/source/workload"
)

var oneNode = fixture.Node{Name: "a", CPU: "4"}.String()

const (
	onWeb      = `scaleTargetRef: {name: web}, minReplicaCount: 1, `
	onWebOrNot = `scaleTargetRef: {name: web}, `
	onThing    = `scaleTargetRef: {apiVersion: example.com/v1, kind: Thing, name: one}, minReplicaCount: 1, `
	onRollout  = `scaleTargetRef: {apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: web}, minReplicaCount: 1, `
	onProxy    = `scaleTargetRef: {apiVersion: farscale.dev/v1alpha1, kind: ScaleProxy, name: one}, minReplicaCount: 1, `
	unknown    = -1
)

// dial is a source whose value and target are in its metadata.
type dial struct {
	value float64
	spec  source.Spec
}

func (dial) Parse(m *source.Metadata) source.Trigger {
	value, _ := source.Parsed(m, "reads", source.ParseQuantity)
	return dial{value: value, spec: source.Spec{Measure: "load", Target: m.TargetValue(), Level: m.Bool("level")}}
}
func (d dial) Spec() source.Spec    { return d.spec }
func (dial) Claims() []source.Claim { return nil }
func (d dial) Read(_ context.Context, _ *source.Request) (source.Reading, error) {
	return source.Reading{Value: d.value}, nil
}

// ownMetric is a dial that reads its author's own metric.
type ownMetric struct{ source.Trigger }

func (ownMetric) Parse(m *source.Metadata) source.Trigger { return ownMetric{dial{}.Parse(m)} }
func (ownMetric) UserDefined()                            {}

func engineOn(t testing.TB, view kube.View) *engine.Engine {
	t.Helper()
	cfg := config.Default()
	return enginetest.WithSources(t, view, cfg, map[string]source.Source{
		"cluster": clustersize.Source{}, "workload": workload.New(cfg.Freshness), "traffic": dial{}, "prometheus": ownMetric{},
	})
}

// explainIt explains the ScaledObject or ScaledJob called "it".
func explainIt(t *testing.T, documents ...string) *pb.ScaledObject {
	t.Helper()
	view := sourcetest.View(t, append(documents, oneNode)...)
	response, err := new(Diagnoser).Explain(t.Context(), engineOn(t, view), Query{Namespace: "default", Name: "it"})
	if err != nil {
		t.Fatal(err)
	}
	return response.GetScaledObjects()[0]
}

func countIn(count *wrapperspb.Int32Value) int32 {
	if count == nil {
		return unknown
	}
	return count.GetValue()
}

func scaler(spec string, triggers ...string) string { return annotated("", spec, triggers...) }

// annotated builds the ScaledObject "it". spec starts with its scaleTargetRef, as onWeb does.
func annotated(annotations, spec string, triggers ...string) string {
	var target string
	if rest, found := strings.CutPrefix(spec, "scaleTargetRef: {"); found {
		target, spec, _ = strings.Cut(rest, "}")
	}
	return fixture.ScaledObject{Name: "it", Target: target, Triggers: triggers, Metadata: "uid: it, annotations: {" + annotations + "}", Spec: spec}.String()
}

func ours(metadata string) string {
	return `{type: external-push, authenticationRef: {name: farscale}, metadata: {` + metadata + `}}`
}

func typed(metricType, trigger string) string {
	return "{metricType: " + metricType + ", " + trigger[1:]
}

func load(value, target string) string {
	return ours(fmt.Sprintf(`source: prometheus, reads: %q, targetValue: %q`, value, target))
}

func exactly(count int) string {
	return ours(fmt.Sprintf(`source: cluster, ladder: '{"nodesToReplicas":[[0,%d]]}'`, count))
}

func broken() string { return ours(`source: cluster, configMap: absent`) }

func behaving(behavior string) string {
	return `advanced: {horizontalPodAutoscalerConfig: {behavior: {` + behavior + `}}}, `
}

func intolerant() string { return behaving(`scaleUp: {tolerance: 0}, scaleDown: {tolerance: "0"}`) }

func web(replicas int) string { return surging(replicas, replicas) }

func surging(replicas, pods int) string {
	return fixture.Deployment{Name: "web", Replicas: replicas, Metadata: "uid: web", Status: fmt.Sprint("replicas: ", pods)}.String()
}

// pod uses 90m of CPU in each container.
func pod(name, ready, containers string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s, labels: {app: web}, ownerReferences: [{kind: Deployment, name: web}]},
  spec: {containers: [{name: app, resources: {requests: {cpu: 100m}}}, %[3]s]}, status: {conditions: [{type: Ready, status: %[2]q}]}}
---
{apiVersion: metrics.k8s.io/v1beta1, kind: PodMetrics, metadata: {name: %[1]s}, containers: [{name: app, usage: {cpu: 90m}}, {name: side, usage: {cpu: 90m}}]}`,
		name, ready, containers)
}

func thingCRD(subresources string) string {
	return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.example.com},
  spec: {group: example.com, names: {kind: Thing, plural: things}, versions: [{name: v1, subresources: {` + subresources + `}}]}}`
}

const (
	scaleWithout = `scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.members}`
	scaleWith    = `scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.members, labelSelectorPath: .status.pods}`
)

func thing(rest string) string {
	return `{apiVersion: example.com/v1, kind: Thing, metadata: {name: one, uid: one}, ` + rest + `}`
}

func hpaOn(name, metadata, spec, status string) string {
	return fmt.Sprintf(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: %s, %s}, spec: {%s}, status: {%s}}`, name, metadata, spec, status)
}

const (
	ownedByIt = `ownerReferences: [{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, name: it}]`
	hpaOnWeb  = `scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}`
)
