package workload

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/farscale/farscale/internal/fixture"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

type keys = map[string]string

var now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func ago(d time.Duration) string { return now.Add(-d).Format(time.RFC3339) }

var apiVersions = keys{
	"Deployment": "apps/v1", "ReplicaSet": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1", "Job": "batch/v1",
	"Rollout": "argoproj.io/v1alpha1", "Experiment": "argoproj.io/v1alpha1", "ScaleProxy": "farscale.dev/v1alpha1",
}

func reference(object string) string {
	kind, name, _ := strings.Cut(object, "/")
	return fmt.Sprintf("{apiVersion: %s, kind: %s, name: %s}", cmp.Or(apiVersions[kind], "example.com/v1"), kind, name)
}

func ownedBy(owner string) string {
	if owner == "" {
		return ""
	}
	return "ownerReferences: [" + reference(owner) + "]"
}

// object is kind/name, with more YAML fields.
func object(name, owner, fields string) string {
	kind, name, _ := strings.Cut(name, "/")
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, %s}, %s}",
		cmp.Or(apiVersions[kind], "example.com/v1"), kind, name, ownedBy(owner), fields)
}

func join(documents ...string) string { return strings.Join(documents, "\n---\n") }

// deployment comes with a ReplicaSet of the same name.
func deployment(name, owner string, replicas int) string {
	return join(fixture.Deployment{Name: name, Replicas: replicas, Metadata: ownedBy(owner)}.String(), object("ReplicaSet/"+name, "Deployment/"+name, ""))
}

func scaledObject(target string, otherTriggers ...string) string {
	return fixture.ScaledObject{Name: "caller", Target: strings.Trim(reference(target), "{}"), Triggers: otherTriggers}.String()
}

// pods are alike, with their samples. By default they have been Ready for an
// hour, and have one container that requests 100m and 100Mi.
type pods struct {
	name, owner string
	count       int
	cpu, memory string // Without either, there is no sample.

	spec, usage, metadata, labels, phase string
	unready                              bool
	age, inState, sampleAge              time.Duration
}

func (p pods) String() string {
	var documents []string
	age := cmp.Or(p.age, time.Hour)
	for i := range p.count {
		name := fmt.Sprintf("%s-%d", cmp.Or(p.name, "pod"), i)
		documents = append(documents, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {%s}, %s %s}, spec: {%s},
 status: {phase: %s, startTime: %s, conditions: [{type: Ready, status: "%s", lastTransitionTime: %s}]}}`,
			name, cmp.Or(p.labels, "app: web"), p.metadata, ownedBy(p.owner),
			cmp.Or(p.spec, "containers: [{name: app, resources: {requests: {cpu: 100m, memory: 100Mi}}}]"),
			cmp.Or(p.phase, "Running"), ago(age), map[bool]string{false: "True", true: "False"}[p.unready], ago(cmp.Or(p.inState, age))))
		if p.cpu+p.memory+p.usage != "" {
			documents = append(documents, fmt.Sprintf(
				"{apiVersion: metrics.k8s.io/v1beta1, kind: PodMetrics, metadata: {name: %s}, timestamp: %s, window: 15s, containers: [%s]}", name, ago(p.sampleAge),
				cmp.Or(p.usage, fmt.Sprintf("{name: app, usage: {cpu: %s, memory: %s}}", cmp.Or(p.cpu, "0"), cmp.Or(p.memory, "0")))))
		}
	}
	return join(documents...)
}

func read(t *testing.T, metadata keys, parts ...any) sourcetest.Result {
	t.Helper()
	// A stranger's sample fixes the snapshot's time.
	documents := []string{"{apiVersion: metrics.k8s.io/v1beta1, kind: PodMetrics, metadata: {name: clock, namespace: other}, timestamp: " + ago(0) + "}"}
	for _, part := range parts {
		documents = append(documents, fmt.Sprint(part))
	}
	return sourcetest.Read(t, New(config.Default().Freshness), sourcetest.View(t, documents...),
		source.Caller{Namespace: "default", Name: "caller", Metadata: metadata})
}
