package clustersize

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/farscale/farscale/internal/fixture"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

type keys = map[string]string

// pool describes count nodes like node, labelled pool=name.
func pool(name string, count int, node fixture.Node) string {
	var documents strings.Builder
	node.Labels, node.CPU, node.Memory = keys{"pool": name}, cmp.Or(node.CPU, "1"), "4Gi"
	for i := range count {
		node.Name = fmt.Sprintf("%s-%d", name, i)
		documents.WriteString(node.String())
	}
	return documents.String()
}

func plain(count int, cpu string) string { return pool("plain", count, fixture.Node{CPU: cpu}) }

var (
	cordoned    = fixture.Node{Cordoned: true}
	tainted     = fixture.Node{Taints: []string{"{key: dedicated, value: gpu, effect: NoSchedule}"}}
	notReady    = fixture.Node{State: fixture.NotReady}
	unreachable = fixture.Node{State: fixture.Unreachable}
	withGPUs    = fixture.Node{Resources: "nvidia.com/gpu: 4"}
)

const coreDNSLadder = `{"coresToReplicas":[[1,2],[512,3],[1024,4],[2048,5]],"nodesToReplicas":[[1,2],[8,3],[16,4],[32,5]]}`

func scaledObject(targetRef string) string {
	return fixture.ScaledObject{Name: "dns", Target: targetRef}.String()
}

func deployment(metadata, podSpec string) string {
	return fixture.Deployment{Name: "dns", Replicas: 1, Metadata: metadata, PodSpec: podSpec}.String()
}

func ruleConfigMap(data string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: rule}\ndata: {" + data + "}"
}

func read(t *testing.T, metadata keys, documents ...string) sourcetest.Result {
	t.Helper()
	return sourcetest.Read(t, Source{}, sourcetest.View(t, documents...), source.Caller{Namespace: "default", Name: "dns", Metadata: metadata})
}

func TestValues(t *testing.T) {
	mostlyCordoned := []string{plain(20, "1"), pool("draining", 80, cordoned)}
	mostlyTainted := []string{plain(4, "1"), pool("gpu", 60, tainted)}
	fits := keys{"linear": `{"nodesPerReplica":4}`, "fitsTarget": "true"}
	with := func(documents ...string) []string { return append(documents, mostlyTainted...) }

	for _, c := range []struct {
		name      string
		documents []string
		metadata  keys
		want      float64
	}{
		{"ladder", []string{plain(3, "2")}, keys{"ladder": coreDNSLadder}, 2},
		{"ladder, edited", []string{plain(3, "2")}, keys{"ladder": strings.Replace(coreDNSLadder, "[8,3]", "[3,3]", 1)}, 3},
		{"ladder at 0", []string{plain(5, "1")}, keys{"ladder": `{"nodesToReplicas":[[0,0],[6,1]]}`}, 0},
		{"below every step, in any order", []string{plain(1, "1")}, keys{"ladder": `{"nodesToReplicas":[[9,5],[4,3]],"coresToReplicas":[]}`}, 3},
		{"the larger term wins", []string{plain(4, "3250m")}, keys{"linear": `{"coresPerReplica":2,"nodesPerReplica":1}`}, 7},
		{"millicores are summed, then rounded", []string{plain(3, "7910m")}, keys{"linear": `{"coresPerReplica":1}`}, 24},
		{"zeros are unused", []string{plain(5000, "1")}, keys{"linear": `{"nodesPerReplica":13,"coresPerReplica":0,"min":0,"max":0}`}, 385},
		{"single point outranks max", []string{plain(2, "1")}, keys{"linear": `{"nodesPerReplica":9,"max":1,"preventSinglePointFailure":"true"}`}, 2},
		{"cordoned", mostlyCordoned, keys{"linear": `{"nodesPerReplica":10}`}, 2},
		{"includeCordoned", mostlyCordoned, keys{"linear": `{"nodesPerReplica":10}`, "includeCordoned": "true"}, 10},
		{"includeUnschedulableNodes", append([]string{pool("sick", 10, notReady)}, mostlyCordoned...), keys{"linear": `{"nodesPerReplica":10,"includeUnschedulableNodes":true}`}, 11},
		{"tainted", mostlyTainted, keys{"linear": `{"nodesPerReplica":4}`}, 16},
		{"any taint", mostlyTainted, keys{"linear": `{"nodesPerReplica":4}`, "excludeTaints": "*"}, 1},
		{"a named taint", mostlyTainted, keys{"linear": `{"nodesPerReplica":4}`, "excludeTaints": "other, dedicated,"}, 1},
		{"fitsTarget", with(scaledObject("name: dns"), deployment("", "")), fits, 1},
		{"fitsTarget, tolerating and selecting", with(scaledObject("name: dns"), deployment("", "tolerations: [{operator: Exists}], nodeSelector: {pool: gpu}")), fits, 15},
		{"fitsTarget, by affinity", with(scaledObject("name: dns"), deployment("", `tolerations: [{key: dedicated, value: gpu}], affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: NotIn, values: [plain]}]}]}}}`)), fits, 15},
		{"fitsTarget, through a proxy and a resource", with(
			scaledObject("apiVersion: farscale.dev/v1alpha1, kind: ScaleProxy, name: p"),
			"{apiVersion: farscale.dev/v1alpha1, kind: ScaleProxy, metadata: {name: p}, spec: {targetRef: {apiVersion: example.com/v1, kind: Cache, name: c}}}",
			"{apiVersion: example.com/v1, kind: Cache, metadata: {name: c}}",
			deployment("ownerReferences: [{kind: Cache, name: c}]", "")), fits, 1},
		{"fitsTarget, through a workloadRef", with(
			scaledObject("apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: r"),
			"{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: r}, spec: {workloadRef: {apiVersion: apps/v1, kind: Deployment, name: dns}}}",
			deployment("", "")), fits, 1},
		{"ConfigMap", []string{plain(3, "2"), ruleConfigMap("ladder: '" + coreDNSLadder + "'")}, keys{"configMap": "rule"}, 2},
		{"nodes", mostlyTainted, keys{"measure": "Nodes", "targetValue": "1", "nodeSelector": "pool in (gpu)"}, 60},
		{"no matching node", mostlyTainted, keys{"measure": "nodes", "targetValue": "1", "nodeSelector": "pool=none"}, 0},
		{"cores are not rounded", []string{plain(3, "7910m")}, keys{"measure": "cores", "targetValue": "1"}, 23.73},
		{"memory", []string{plain(3, "1")}, keys{"measure": "memory", "targetValue": "1Gi"}, 12 << 30},
		{"any resource", []string{plain(3, "1"), pool("gpu", 2, withGPUs)}, keys{"measure": "nvidia.com/gpu", "targetValue": "1"}, 8},
		{"half lost is no outage", []string{plain(5, "1"), pool("far", 5, unreachable)}, keys{"linear": "nodesPerReplica: 1"}, 5},
		{"two lost are too few to tell", []string{pool("far", 2, unreachable)}, keys{"measure": "nodes", "targetValue": "1"}, 0},
		{"lost, but counted", []string{plain(4, "1"), pool("far", 6, unreachable)}, keys{"linear": "nodesPerReplica: 1", "includeNotReady": "true"}, 10},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := read(t, c.metadata, c.documents...); got.Err != nil || got.Value != c.want {
				t.Errorf("got %v, %v; want %v", got.Value, got.Err, c.want)
			}
		})
	}
}

func TestFaults(t *testing.T) {
	nodes := plain(4, "1")
	for _, c := range []struct {
		name      string
		documents []string
		metadata  keys
		class     fault.Class
		phrase    string
	}{
		{"a misspelt rule", []string{nodes}, keys{"ladder": `{"nodeToReplicas":[[1,2]]}`}, fault.InvalidArgument, "did you mean nodesToReplicas?"},
		{"a misspelt measure", []string{nodes}, keys{"measure": "node", "targetValue": "1"}, fault.InvalidArgument, "did you mean nodes?"},
		{"two rules", []string{nodes}, keys{"ladder": coreDNSLadder, "configMap": "rule"}, fault.InvalidArgument, "keep one"},
		{"a rule with a target", []string{nodes}, keys{"ladder": coreDNSLadder, "targetValue": "2"}, fault.InvalidArgument, "remove targetValue"},
		{"a whole taint", []string{nodes}, keys{"ladder": coreDNSLadder, "excludeTaints": "a=b:NoSchedule"}, fault.InvalidArgument, "keys alone"},
		{"an outage", []string{nodes, pool("far", 6, unreachable)}, keys{"linear": "nodesPerReplica: 1"}, fault.FailedPrecondition, "6 of 10"},
		{"an outage behind its taints", []string{nodes, pool("far", 6, unreachable)}, keys{"linear": "nodesPerReplica: 1", "excludeTaints": "*"}, fault.FailedPrecondition, "6 of 10"},
		{"an outage beside others' nodes", []string{pool("far", 3, unreachable), pool("gpu", 60, tainted)}, keys{"linear": "nodesPerReplica: 1", "excludeTaints": "*"}, fault.FailedPrecondition, "3 of 3"},
		{"a snapshot without nodes", []string{ruleConfigMap("")}, keys{"ladder": coreDNSLadder}, fault.FailedPrecondition, "no nodes"},
		{"no ConfigMap", []string{nodes}, keys{"configMap": "rule"}, fault.NotFound, `"rule"`},
		{"a ConfigMap with no rule", []string{nodes, ruleConfigMap("Corefile: x")}, keys{"configMap": "rule"}, fault.InvalidArgument, "ladder or linear"},
		{"a ConfigMap with both", []string{nodes, ruleConfigMap("ladder: x, linear: y")}, keys{"configMap": "rule"}, fault.InvalidArgument, "keep one"},
		{"fitsTarget with no target", []string{nodes}, keys{"ladder": coreDNSLadder, "fitsTarget": "true"}, fault.NotFound, "fitsTarget"},
	} {
		t.Run(c.name, func(t *testing.T) {
			sourcetest.WantFault(t, read(t, c.metadata, c.documents...).Err, c.class, c.phrase)
		})
	}
}

func TestLinearKeyInLadderIsIgnoredWithFinding(t *testing.T) {
	got := read(t, keys{"ladder": `{"nodesToReplicas":[[1,1]],"preventSinglePointFailure":true}`}, plain(3, "1"))
	if got.Value != 1 || len(got.Evidence.Findings) != 1 || got.Evidence.Findings[0].Code != "IgnoredRuleKey" {
		t.Errorf("got %v, %v, %v", got.Value, got.Evidence.Findings, got.Err)
	}
	if clean := read(t, keys{"ladder": coreDNSLadder}, plain(3, "1")); len(clean.Evidence.Findings) != 0 {
		t.Errorf("a clean ladder has findings: %v", clean.Evidence.Findings)
	}
}
