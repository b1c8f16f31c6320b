package diagnose_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/farscale/farscale/internal/enginetest"
	"github.com/farscale/farscale/internal/fixture"
	pb "github.com/farscale/farscale/proto/farscale/v1"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/diagnose"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

const (
	onDatabase = "apiVersion: example.com/v1, kind: Database, name: db"
	onRollout  = "apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: web"
	onWeb      = "name: web"

	// A pod's load is its CPU and its memory, in percent of its requests, and its metric "jobs".
	cpu    = "source: workload, measure: cpu, targetUtilization: '50'"
	memory = "source: workload, measure: memory, targetUtilization: '50'"
	jobs   = "source: customMetric, metricName: jobs, podSelector: app=db, targetValue: '50'"
)

// countCase is a ScaledObject with one trigger on farscale's real sources, and what explain makes of it.
type countCase struct {
	name, target, trigger string
	// objects are the manifests of the cluster.
	objects string

	want int32
	// fails is a phrase of the trigger's error, which leaves the count as it is.
	fails string
	// finding is the only finding. fixed is the count with the trigger keys of its fix.
	finding string
	fixed   int32
}

func runCases(t *testing.T, cases []countCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			got := c.check(t)
			if c.fixed == 0 || t.Failed() {
				return
			}
			countCase{target: c.target, trigger: withFix(c.trigger, got.GetFindings()[0].GetFix()), objects: c.objects, want: c.fixed}.check(t)
		})
	}
}

func (c countCase) check(t *testing.T) *pb.ScaledObject {
	t.Helper()
	view := sourcetest.View(t, c.objects, fixture.ScaledObject{
		Name: "it", Target: c.target, Triggers: []string{"{type: external-push, authenticationRef: {name: farscale}, metadata: {" + c.trigger + "}}"},
		Spec: "minReplicaCount: 1, advanced: {horizontalPodAutoscalerConfig: {behavior: {scaleUp: {tolerance: 0}, scaleDown: {tolerance: 0}}}}",
	}.String())
	response, err := new(diagnose.Diagnoser).Explain(t.Context(), enginetest.New(t, view, config.Default()), diagnose.Query{Namespace: "default", Name: "it"})
	if err != nil {
		t.Fatal(err)
	}
	got := response.GetScaledObjects()[0]
	var codes []string
	for _, finding := range got.GetFindings() {
		codes = append(codes, finding.GetCode())
	}
	failure := got.GetTriggers()[0].GetError()
	if got.GetReplicas().GetValue() != c.want || strings.Join(codes, " ") != c.finding || (failure == "") != (c.fails == "") || !strings.Contains(failure, c.fails) {
		t.Errorf("with {%s}: %d replicas, the error %q and the findings %v; want %d, %q and %q",
			c.trigger, got.GetReplicas().GetValue(), failure, got.GetFindings(), c.want, c.fails, c.finding)
	}
	return got
}

// withFix sets the keys of a fix in a trigger's metadata.
func withFix(trigger, fix string) string {
	keys := strings.Split(trigger, ", ")
	for line := range strings.SplitSeq(fix, "\n") {
		if key, _, found := strings.Cut(line, ":"); found && !strings.HasPrefix(line, "#") {
			keys = append(slices.DeleteFunc(keys, func(old string) bool { return strings.HasPrefix(old, key+":") }), line)
		}
	}
	return strings.Join(keys, ", ")
}

func ownedBy(owner string) string {
	kind, name, _ := strings.Cut(owner, "/")
	return fmt.Sprintf("ownerReferences: [{kind: %s, name: %s}]", kind, name)
}

// database is a custom resource that keeps its count in .spec.members. Its /scale selects app=db.
func database(wanted, reported int) string {
	return fmt.Sprintf(`---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: databases.example.com},
  spec: {group: example.com, scope: Namespaced, names: {kind: Database, plural: databases}, versions: [{name: v1, served: true,
    subresources: {scale: {specReplicasPath: .spec.members, statusReplicasPath: .status.members, labelSelectorPath: .status.selector}}}]}}
---
{apiVersion: example.com/v1, kind: Database, metadata: {name: db}, spec: {members: %d}, status: {members: %d, selector: app=db}}
`, wanted, reported)
}

// child is a workload of the database, such as StatefulSet/a, with all its pods.
func child(object string, p pods) string {
	kind, name, _ := strings.Cut(object, "/")
	p.owner = object
	return strings.Replace(fixture.Deployment{Name: name, Replicas: p.count, Metadata: ownedBy("Database/db")}.String(), "Deployment", kind, 1) + p.String()
}

// shards are the StatefulSets shard-0 and so on, each with the same pods.
func shards(count int, each pods) (objects string) {
	for i := range count {
		objects += child(fmt.Sprint("StatefulSet/shard-", i), each)
	}
	return objects
}

// revision is a ReplicaSet with its pods, which are labelled app=web. Its name is also its hash.
func revision(name, owner string, count, load int) string {
	return fmt.Sprintf("---\n{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: %s, labels: {rollouts-pod-template-hash: %[1]s}, %s}, spec: {replicas: %d}}\n", name, ownedBy(owner), count) +
		pods{owner: "ReplicaSet/" + name, app: "web", count: count, load: load}.String()
}

func rollout(replicas, pods int, spec string) string {
	return fmt.Sprintf(`---
{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: web}, spec: {replicas: %d, strategy: {canary: {}}, %s},
  status: {HPAReplicas: %d, selector: app=web, stableRS: stable}}
`, replicas, spec, pods)
}

func web(replicas int) string { return fixture.Deployment{Name: "web", Replicas: replicas}.String() }

// pods started an hour before the snapshot.
type pods struct {
	owner string
	// app is the value of that label, by default db.
	app         string
	count, load int
	// silent is how many of them have no sample. With crashing, those are no longer Ready.
	silent   int
	crashing bool
}

func (p pods) String() string {
	const started, crashed, now = "2026-01-01T11:00:00Z", "2026-01-01T11:59:00Z", "2026-01-01T12:00:00Z"
	var objects strings.Builder
	for i := range p.count {
		name := fmt.Sprintf("%s-%d", p.owner[strings.Index(p.owner, "/")+1:], i)
		ready, since := "True", started
		if i < p.silent && p.crashing {
			ready, since = "False", crashed
		}
		fmt.Fprintf(&objects, `---
{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: %s}, %s}, spec: {containers: [{name: app, resources: {requests: {cpu: 100m, memory: 100Mi}}}]},
  status: {startTime: %s, conditions: [{type: Ready, status: %q, lastTransitionTime: %s}]}}
`, name, cmp.Or(p.app, "db"), ownedBy(p.owner), started, ready, since)
		if i >= p.silent {
			fmt.Fprintf(&objects, `---
{apiVersion: metrics.k8s.io/v1beta1, kind: PodMetrics, metadata: {name: %s}, timestamp: %s, window: 15s, containers: [{name: app, usage: {cpu: %dm, memory: %[3]dMi}}]}
---
{apiVersion: custom.metrics.k8s.io/v1beta2, kind: MetricValue, describedObject: {apiVersion: v1, kind: Pod, name: %[1]s}, metric: {name: jobs}, timestamp: %[2]s, value: "%[3]d"}
`, name, now, p.load)
		}
	}
	return objects.String()
}

func nodes(name string, count int, node fixture.Node) (objects string) {
	for i := range count {
		node.Name = fmt.Sprint(name, "-", i)
		objects += node.String()
	}
	return objects
}
