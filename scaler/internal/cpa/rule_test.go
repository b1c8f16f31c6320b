package cpa

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestRuleAsPeopleWriteIt(t *testing.T) {
	for _, text := range []string{
		`{"nodesToReplicas":[[1,2],[3,7]]}`,
		"\ufeff{\r\n\t\"NodesToReplicas\":\r\n\t[[3, 7], [1, 2], [3, 7]]\r\n}\r\n",
		`{"nodesToReplicas":[["1","2"],[3.0,7],],"coresToReplicas":null}`,
		`{"nodesTo\u0052eplicas":[[1,2],[3,7]],"min":"\/\ud83d\ude00"}`,
		"---\n---\n<<: {NodesToReplicas: [[1, 9]], coresToReplicas: [&first [1, &two 2]]}\nnodesToReplicas: [*first, [2, *two], [3, 7]]",
		"# DNS\n---\nnodesToReplicas:\n  - [1, 2]\n  - - 3\n    - 7\n---\n",
	} {
		r, err := ParseRule(LadderKey, text)
		if err != nil || r.Replicas(3, 0) != 7 || r.Replicas(2, 0) != 2 {
			t.Errorf("%q: got %+v, %v", text, r, err)
		}
	}
}

func TestBadRules(t *testing.T) {
	for _, c := range []struct{ mode, text, phrase string }{
		{LadderKey, `{}`, "at least one step"},
		{LadderKey, "# nothing", "at least one step"},
		{LadderKey, `{"nodesToReplicas":[]}`, "at least one step"},
		{LadderKey, `{"nodesPerReplica":4}`, "at least one step"},
		{LadderKey, `{"nodesToReplicas":[[4,1],[4,2]]}`, "both 1 and 2 replicas at 4"},
		{LadderKey, `{"nodesToReplicas":[[4,1,2]]}`, "[threshold, replicas]"},
		{LadderKey, `{"nodesToReplicas":[[4,-1]]}`, "0 or more"},
		{LadderKey, `{"nodesToReplicas":[[4,1.5]]}`, "whole number"},
		{LadderKey, `{"nodesToReplicas":[[1,1]],"NODESTOREPLICAS":[[1,9]]}`, "twice"},
		{LadderKey, `{"nodesToReplicas":[[1,1]]} {"coresToReplicas":[[1,9]]}`, "more text"},
		{LadderKey, `{"nodesToReplicas":[[1,1]`, "neither JSON nor YAML"},
		{LadderKey, "nodesToReplicas:\n\t- [1, 1]", "indent with spaces"},
		{LadderKey, "nodesToReplicas: {{ .Values.steps }}", "helm template"},
		{LadderKey, "&a {<<: *a}", "use fewer aliases"},
		{LadderKey, `[[1,1]]`, "is an object"},
		{LinearKey, `{"nodesPerReplica":0}`, "above 0"},
		{LinearKey, `nodesPerReplica: 1,5`, "such as 2 or 1.5"},
		{LinearKey, `{"nodesPerReplica":1,5}`, `unknown key "5"`},
		{LinearKey, `{"nodesPerReplica":"NaN"}`, "not a number"},
		{LinearKey, `{"nodesPerReplica":1,"min":5,"max":4}`, "below min"},
		{LinearKey, `{"nodesPerReplica":1,"preventSinglePointFailure":"maybe"}`, "neither true nor false"},
		{LinearKey, `{"nodesToReplicas":[[1,1]]}`, "belongs to a ladder"},
	} {
		if _, err := ParseRule(c.mode, c.text); err == nil || !strings.Contains(err.Error(), c.phrase) {
			t.Errorf("%s %s: got %v, want an error with %q", c.mode, c.text, err, c.phrase)
		}
	}
}

// Quarters are exact in binary, so whole-number arithmetic can check the result.
func TestLinearIsTheFewestReplicasThatSuffice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		quarters, least, nodes := 1+random.IntN(200), 1+random.IntN(5), random.IntN(5000)
		most := least + random.IntN(400)
		r, err := ParseRule(LinearKey, fmt.Sprintf(`{"nodesPerReplica":%v,"min":%d,"max":%d}`, float64(quarters)/4, least, most))
		if err != nil {
			t.Fatal(err)
		}
		want := least
		for want < most && want*quarters < nodes*4 {
			want++
		}
		if got := r.Replicas(float64(nodes), 0); got != float64(want) {
			t.Fatalf("%+v at %d nodes = %v, want %d", r.ByNodes, nodes, got, want)
		}
	}
}

func TestCanReachZero(t *testing.T) {
	for text, want := range map[string]bool{
		`{"nodesToReplicas":[[0,0],[6,1]]}`:                                  true,
		`{"nodesToReplicas":[[0,1],[6,2]]}`:                                  false,
		`{"coresToReplicas":[[0,1],[6,0]],"nodesToReplicas":[]}`:             true,
		`{"nodesToReplicas":[[0,0],[6,1]],"coresToReplicas":[[0,0],[64,2]]}`: true,
		`{"nodesToReplicas":[[0,0],[6,1]],"coresToReplicas":[[0,1]]}`:        false,
	} {
		if r, err := RuleIn(map[string]string{"Ladder": text, "other": "{"}); err != nil || r.CanReachZero() != want {
			t.Errorf("%s: got %+v (%v), want %v", text, r, err, want)
		}
	}
	if r, err := ParseRule(LinearKey, `{"nodesPerReplica":4,"min":0}`); err != nil || r.CanReachZero() || r.Replicas(0, 0) != 1 {
		t.Errorf("a linear rule gives %+v (%v), want at least one replica", r, err)
	}
}
