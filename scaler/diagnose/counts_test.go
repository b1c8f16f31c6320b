package diagnose_test

import (
	"strings"
	"testing"

	"github.com/farscale/farscale/internal/fixture"
)

func TestPodWithNoSampleBlocksOnlyAFall(t *testing.T) {
	four := func(p pods) string {
		p.owner, p.count = "Deployment/web", 4
		return fixture.Deployment{Name: "web", App: "db", Replicas: 4}.String() + p.String()
	}
	const partial = "no fresh sample for 1 of 4 pods"
	runCases(t, []countCase{
		{name: "a metric, overloaded beside a crashing pod", target: onWeb, trigger: jobs, objects: four(pods{load: 150, silent: 1, crashing: true}), want: 9},
		{name: "a metric, overloaded beside a pod with no series", target: onWeb, trigger: jobs, objects: four(pods{load: 150, silent: 1}), want: 9},
		{name: "a metric that asks for the present count", target: onWeb, trigger: jobs, objects: four(pods{load: 60, silent: 1}), want: 4},
		{name: "a metric, idle beside a crashing pod", target: onWeb, trigger: jobs, objects: four(pods{load: 10, silent: 1, crashing: true}), want: 4, fails: partial},
		{name: "a metric, idle and complete", target: onWeb, trigger: jobs, objects: four(pods{load: 10}), want: 1},

		{name: "cpu, overloaded", target: onWeb, trigger: cpu, objects: four(pods{load: 150, silent: 1}), want: 9, finding: "PodsNotMeasured"},
		{name: "cpu, idle", target: onWeb, trigger: cpu, objects: four(pods{load: 10, silent: 1}), want: 4, finding: "PodsNotMeasured"},
		{name: "memory, idle", target: onWeb, trigger: memory, objects: four(pods{load: 10, silent: 1}), want: 4, finding: "PodsNotMeasured"},
		{name: "cpu, idle and complete", target: onWeb, trigger: cpu, objects: four(pods{load: 10}), want: 1},
		{name: "cpu, where a crashing pod keeps only its own place", target: onWeb, trigger: cpu, objects: four(pods{load: 10, silent: 1, crashing: true}), want: 2},
	})
}

func TestShards(t *testing.T) {
	const all, first, choose = ", child: '*'", ", child: StatefulSet/shard-0", `set child to one of them, or to "*"`
	hot := pods{count: 1, load: 80}
	three := database(3, 3) + shards(3, hot)
	pairs := database(3, 3) + shards(3, pods{count: 2, load: 80})
	unselected := database(3, 3) + shards(2, hot) + child("StatefulSet/backup", pods{app: "backup", count: 1, load: 80})
	mixed := database(3, 3) + shards(2, hot) + child("Deployment/router", hot)
	runCases(t, []countCase{
		{name: "their sum is the default", target: onDatabase, trigger: cpu, objects: three, want: 5},
		{name: "for memory too", target: onDatabase, trigger: memory, objects: three, want: 5},
		{name: "all children", target: onDatabase, trigger: cpu + all, objects: three, want: 5},
		{name: "a shard that is not made yet keeps its place", target: onDatabase, trigger: cpu, objects: database(4, 3) + shards(3, pods{count: 1, load: 50}), want: 4},

		{name: "no default if the selector leaves a child out", target: onDatabase, trigger: cpu, objects: unselected, want: 3, fails: choose},
		{name: "all children, selected or not", target: onDatabase, trigger: cpu + all, objects: unselected, want: 5},
		{name: "no default if the kinds differ", target: onDatabase, trigger: cpu, objects: mixed, want: 3, fails: choose},
		{name: "all children, of any kind", target: onDatabase, trigger: cpu + all, objects: mixed, want: 5},

		{name: "one shard taken for the whole", target: onDatabase, trigger: cpu + first, objects: three, want: 2, finding: "PodsPerReplica", fixed: 5},
		{name: "one pair taken for the whole", target: onDatabase, trigger: cpu + first, objects: pairs, want: 4, finding: "PodsPerReplica", fixed: 5},
		{name: "all pairs taken for single pods", target: onDatabase, trigger: cpu, objects: pairs, want: 10, finding: "PodsPerReplica", fixed: 5},
		{name: "a child that is the whole", target: onDatabase, trigger: cpu + ", child: StatefulSet/data", want: 5,
			objects: database(3, 3) + child("StatefulSet/data", pods{count: 3, load: 80}) + child("StatefulSet/backup", pods{app: "backup", count: 1})},
	})
}

func TestSeveralPodsPerReplica(t *testing.T) {
	const inPairs = ", podsPerReplica: '2'"
	running := func(wanted, reported, count, load int) string {
		return database(wanted, reported) + child("StatefulSet/data", pods{count: count, load: load})
	}
	for name, trigger := range map[string]string{"cpu": cpu, "memory": memory, "cpu by selector": cpu + ", podSelector: app=db", "customMetric": jobs} {
		t.Run(name, func(t *testing.T) {
			cases := []countCase{
				{name: "not stated", trigger: trigger, objects: running(3, 3, 6, 100), want: 12, finding: "PodsPerReplica", fixed: 6},
				{name: "on target", trigger: trigger + inPairs, objects: running(3, 3, 6, 50), want: 3},
				{name: "not stated, and the status counts pods", trigger: trigger, objects: running(3, 6, 6, 75), want: 9, finding: "PodsPerReplica", fixed: 5},
				{name: "idle", trigger: trigger + inPairs, objects: running(3, 3, 6, 25), want: 2},
				{name: "stated, but untrue", trigger: trigger + inPairs, objects: running(4, 4, 4, 150), want: 6, finding: "PodsPerReplica", fixed: 12},
				{name: "no finding while pairs are added", trigger: trigger + inPairs, objects: running(4, 2, 4, 100), want: 4},
				{name: "no finding while pairs are removed", trigger: trigger + inPairs, objects: running(2, 3, 6, 30), want: 2},
			}
			for _, bad := range []string{"0", "-2", "1.5", "two", "10001"} {
				cases = append(cases, countCase{
					name: bad, trigger: trigger + ", podsPerReplica: '" + bad + "'", objects: running(3, 3, 6, 100), want: 3, fails: "not a whole number from 1 to 10000",
				})
			}
			for i := range cases {
				cases[i].target = onDatabase
			}
			runCases(t, cases)
		})
	}
	runCases(t, []countCase{
		{name: "no finding while single pods are removed", target: onDatabase, trigger: cpu, want: 2,
			objects: strings.Replace(running(2, 4, 4, 25), "replicas: 4", "replicas: 2", 1)},
		{name: "not for a count", target: onWeb, trigger: "source: workload, object: Database/db, measure: replicas, targetValue: '1'" + inPairs,
			objects: web(1) + running(3, 3, 6, 50), want: 1, fails: "it goes with cpu and memory"},
		{name: "not for an object's metric", target: onDatabase, trigger: "source: customMetric, object: Database/db, metricName: jobs, targetValue: '1'" + inPairs,
			objects: running(3, 3, 6, 50), want: 3, fails: "it goes with podSelector"},
	})
}

// Until its operator acts, a resource that was halved looks like one of pairs whose status counts pods.
func TestPodsPerReplicaThatMayBeAChange(t *testing.T) {
	for reported, inDoubt := range map[int]bool{2: false, 4: true} {
		c := countCase{target: onDatabase, trigger: cpu, objects: database(2, reported) + child("StatefulSet/data", pods{count: 4, load: 25}), want: 2, finding: "PodsPerReplica"}
		if findings := c.check(t).GetFindings(); len(findings) == 1 && strings.Contains(findings[0].GetFix(), "has just changed") != inDoubt {
			t.Errorf("with a status of %d, the fix is %s", reported, findings[0].GetFix())
		}
	}
}

func TestCountOutsideSpecReplicas(t *testing.T) {
	three := func(load int) string { return pods{owner: "Database/db", count: 3, load: load}.String() }
	const follow = "source: workload, object: Database/db, measure: replicas, targetValue: '1'"
	runCases(t, []countCase{
		{name: "followed", target: onWeb, trigger: follow, objects: web(1) + database(3, 3) + three(50), want: 3},
		{name: "followed ahead of its pods", target: onWeb, trigger: follow, objects: web(1) + database(5, 3) + three(50), want: 5},
		{name: "cpu keeps the members that are not made yet", target: onDatabase, trigger: cpu, objects: database(5, 3) + three(50), want: 5},
		{name: "so does memory", target: onDatabase, trigger: memory, objects: database(5, 3) + three(50), want: 5},
		{name: "overload still raises it", target: onDatabase, trigger: cpu, objects: database(5, 3) + three(150), want: 9},
	})
}

func TestNodesThatAreNotUsable(t *testing.T) {
	const (
		perNode        = "source: cluster, linear: 'nodesPerReplica: 1'"
		switchedOff    = ", excludeTaints: node.kubernetes.io/unreachable"
		cordonedCounts = ", includeCordoned: 'true'"
		notReadyCounts = ", includeNotReady: 'true'"
		outage         = "4 of 7 nodes have lost contact"
	)
	mostlyOff := nodes("on", 3, fixture.Node{}) + nodes("off", 4, fixture.Node{State: fixture.Unreachable})
	cases := []countCase{
		{name: "an outage blocks a fall", trigger: perNode, objects: web(7) + mostlyOff, want: 7, fails: outage},
		{name: "an outage allows the present count", trigger: perNode, objects: web(3) + mostlyOff, want: 3},
		{name: "an outage allows a rise", trigger: perNode, objects: web(1) + mostlyOff, want: 3},
		{name: "the error names the cure", trigger: perNode, objects: web(7) + mostlyOff, want: 7, fails: switchedOff[2:]},
		{name: "switched off on purpose", trigger: perNode + switchedOff, objects: web(7) + mostlyOff, want: 3},
		{name: "a named taint wins over includeNotReady", trigger: perNode + switchedOff + notReadyCounts, objects: web(7) + mostlyOff, want: 3},
	}

	// The sizes are powers of two, so a count says which nodes are in it.
	upgrading := web(9) + nodes("ready", 1, fixture.Node{}) + nodes("cordoned", 2, fixture.Node{Cordoned: true}) +
		nodes("sick", 4, fixture.Node{State: fixture.NotReady}) +
		nodes("foreign", 8, fixture.Node{Cordoned: true, Taints: []string{"{key: dedicated, effect: NoSchedule}"}})
	for _, filter := range []string{"fitsTarget: 'true'", "excludeTaints: '*'"} {
		trigger := perNode + ", " + filter
		cases = append(cases,
			countCase{name: filter, trigger: trigger, objects: upgrading, want: 1},
			countCase{name: filter + cordonedCounts, trigger: trigger + cordonedCounts, objects: upgrading, want: 3},
			countCase{name: filter + notReadyCounts, trigger: trigger + notReadyCounts, objects: upgrading, want: 5},
			countCase{name: filter + " with both", trigger: trigger + cordonedCounts + notReadyCounts, objects: upgrading, want: 7},
			countCase{name: filter + " in an outage", trigger: trigger, objects: web(7) + mostlyOff, want: 7, fails: outage},
			countCase{name: filter + " counting lost nodes", trigger: trigger + notReadyCounts, objects: web(1) + mostlyOff, want: 7},
		)
	}
	for i := range cases {
		cases[i].target = onWeb
	}
	runCases(t, cases)
}

func TestMoveFromADeploymentToARollout(t *testing.T) {
	moving := func(old int) string {
		return web(old) + revision("old", "Deployment/web", old, 50) +
			rollout(1, 1, "workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}") + revision("stable", "Rollout/web", 1, 50)
	}
	const fixedCount = "source: cluster, ladder: '{\"nodesToReplicas\":[[0,2]]}'"
	runCases(t, []countCase{
		{name: "the Deployment still carries load", target: onRollout, trigger: cpu, objects: moving(4), want: 1, finding: "WorkloadRefStillRuns", fixed: 5},
		{name: "the move is over", target: onRollout, trigger: cpu, objects: moving(0), want: 1},
		{name: "a ScaledObject left on the Deployment wakes it", target: onWeb, trigger: fixedCount, objects: moving(0) + nodes("a", 1, fixture.Node{}), want: 2, finding: "TargetIsWorkloadRef"},
		{name: "its fix", target: onRollout, trigger: fixedCount, objects: moving(0) + nodes("a", 1, fixture.Node{}), want: 2},
	})
}

func TestHotCanary(t *testing.T) {
	paused := func(stable, canary int) string {
		return rollout(6, 7, "") + revision("stable", "Rollout/web", 6, stable) + revision("canary", "Rollout/web", 1, canary)
	}
	hot := countCase{target: onRollout, trigger: cpu, objects: paused(25, 150), want: 6, finding: "HotCanary"}
	if findings := hot.check(t).GetFindings(); len(findings) == 1 && !strings.HasSuffix(findings[0].GetFix(), "setCanaryScale: {replicas: 3}") {
		t.Errorf("150%% needs 3 canary pods, but the fix is %s", findings[0].GetFix())
	}
	runCases(t, []countCase{
		{name: "its load over 3 pods", target: onRollout, trigger: cpu, want: 6,
			objects: rollout(6, 9, "") + revision("stable", "Rollout/web", 6, 25) + revision("canary", "Rollout/web", 3, 50)},
		{name: "hot stable pods and an idle canary", target: onRollout, trigger: cpu, objects: paused(100, 0), want: 12},
		{name: "both hot", target: onRollout, trigger: cpu, objects: paused(100, 150), want: 15},
		{name: "busier, but under its target", target: onRollout, trigger: cpu, objects: paused(10, 40), want: 2},
		{name: "a canary that is the larger set", target: onRollout, trigger: cpu, want: 13, finding: "HotCanary",
			objects: rollout(6, 6, "") + revision("stable", "Rollout/web", 2, 25) + revision("canary", "Rollout/web", 4, 150)},
		{name: "hot stable pods that are the smaller set", target: onRollout, trigger: cpu, want: 8,
			objects: rollout(6, 6, "") + revision("stable", "Rollout/web", 2, 150) + revision("canary", "Rollout/web", 4, 25)},
	})
}

func TestPodsPerReplicaDescribesOnlyTheScaleTarget(t *testing.T) {
	const inPairs = ", podsPerReplica: '2'"
	front := func(load int) string {
		return web(10) + pods{owner: "Deployment/web", app: "web", count: 10, load: load}.String()
	}
	runCases(t, []countCase{
		{name: "following an idle Deployment", target: onDatabase, trigger: cpu + inPairs + ", object: Deployment/web", objects: database(5, 5) + front(10), want: 1},
		{name: "a Deployment's replica is one pod", target: onWeb, trigger: cpu + inPairs, objects: front(100), want: 10, finding: "PodsPerReplica", fixed: 20},
	})
}
