package autoscaler

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/farscale/farscale/scaler/internal/keda"
)

// asking is an active reading that asks for that many replicas.
func asking(count float64) Reading { return Reading{Value: count, Target: 1, Active: true} }

var (
	idle   = Reading{Target: 1}
	broken = Reading{Target: 1, Failed: true}
)

// scaledObject has one external trigger, unless the fields name others.
func scaledObject(t testing.TB, fields string) ScaledObject {
	t.Helper()
	o := parse[ScaledObject](t, fields)
	if o.Triggers == nil {
		o.Triggers = []keda.Trigger{{Type: keda.External}}
	}
	return o
}

func behaving(fields string) string {
	return "advanced: {horizontalPodAutoscalerConfig: {behavior: {" + fields + "}}},"
}

func computing(fields string) string {
	return "triggers: [{name: a}, {name: b}], advanced: {scalingModifiers: {" + fields + "}},"
}

// action happens at a time, after the polls and syncs of that time.
type action struct {
	at time.Duration
	do func(*Loop, *world)
}

func reads(at time.Duration, readings ...Reading) action {
	return action{at, func(_ *Loop, w *world) { w.readings = readings }}
}

func annotates(at time.Duration, annotations keda.Annotations) action {
	return action{at, func(l *Loop, _ *world) { l.Annotate(annotations) }}
}

func pushes(from, until, every time.Duration) (actions []action) {
	for at := from; at <= until; at += every {
		actions = append(actions, action{at, func(l *Loop, _ *world) { l.Push() }})
	}
	return actions
}

func using(cores ...float64) Reading {
	r := Reading{Target: 50}
	for _, value := range cores {
		r.Pods = append(r.Pods, Pod{Value: value, Request: 1})
	}
	return r
}

// TestTimes checks when each change comes, which the cases that run end to end cannot.
func TestTimes(t *testing.T) {
	const (
		s, m     = time.Second, time.Minute
		awake    = "minReplicaCount: 1,"
		fallback = "fallback: {failureThreshold: 3, replicas: 4},"
	)
	for name, test := range map[string]struct {
		spec     string
		cluster  Cluster
		race     bool
		from     int32
		readings []Reading
		then     []action
		want     string
	}{
		"a wake waits for the poll": {readings: []Reading{idle}, then: []action{reads(31*s, asking(1))}, want: "1m0s 1 Activated"},
		"a push does not wait":      {readings: []Reading{idle}, then: pushes(31*s, 31*s, s), want: "31s 1 Activated, 6m0s 0 Deactivated"},
		"pushes restart the cooldown": {spec: "cooldownPeriod: 60", from: 1, readings: []Reading{asking(1)},
			then: append([]action{reads(s, idle)}, pushes(20*s, 200*s, 20*s)...), want: "4m30s 0 Deactivated"},
		"never active needs no cooldown": {from: 3, readings: []Reading{idle}, want: "0s 0 Deactivated"},
		"the initial cooldown":           {spec: "initialCooldownPeriod: 100", from: 1, readings: []Reading{idle}, want: "2m0s 0 Deactivated"},
		"activity ends the initial cooldown": {spec: "initialCooldownPeriod: 900, cooldownPeriod: 30", from: 1, readings: []Reading{asking(1)},
			then: []action{reads(s, idle)}, want: "30s 0 Deactivated"},
		"an inactive target is raised to the minimum": {spec: "minReplicaCount: 2", readings: []Reading{idle}, want: "0s 2 AtMinimum"},
		"forced activation":                           {spec: `annotations: {autoscaling.keda.sh/force-activation: "true"}`, readings: []Reading{idle}, want: "0s 1 Activated"},

		"a new HPA waits out its window": {spec: awake, from: 9, readings: []Reading{asking(2)}, want: "5m15s 2 MetricAsked"},
		"the cluster's window":           {spec: awake, cluster: Cluster{DownscaleWindow: m}, from: 9, readings: []Reading{asking(2)}, want: "1m15s 2 MetricAsked"},
		"the window replays its recommendations": {spec: awake, from: 9, readings: []Reading{asking(9)},
			then: []action{reads(m, asking(6)), reads(2*m, asking(2))}, want: "6m0s 6 Stabilised, 7m0s 2 MetricAsked"},
		"a window up takes the lowest": {spec: awake + behaving("scaleUp: {stabilizationWindowSeconds: 60}"), from: 2, readings: []Reading{asking(3)},
			then: []action{reads(30*s, asking(5))}, want: "1m15s 3 Stabilised, 1m30s 5 MetricAsked"},
		"with no behavior a spike is followed after its end": {spec: awake, from: 2, readings: []Reading{asking(12)}, then: []action{reads(15*s, asking(2))},
			want: "15s 4 PolicyLimited, 30s 8 PolicyLimited, 45s 12 Stabilised, 5m15s 2 MetricAsked"},
		"with a behavior it is not": {spec: awake + behaving(""), from: 2, readings: []Reading{asking(12)}, then: []action{reads(15*s, asking(2))},
			want: "15s 6 PolicyLimited, 5m15s 2 MetricAsked"},
		"a policy's period": {spec: awake + behaving("scaleUp: {policies: [{type: Pods, value: 2, periodSeconds: 60}]}"), from: 1, readings: []Reading{asking(6)},
			want: "15s 3 PolicyLimited, 1m15s 5 PolicyLimited, 2m15s 6 MetricAsked"},
		"a percentage down rounds down": {spec: awake + behaving("scaleDown: {stabilizationWindowSeconds: 0, policies: [{type: Percent, value: 50, periodSeconds: 30}]}"),
			from: 7, readings: []Reading{asking(1)}, want: "15s 3 PolicyLimited, 45s 1 MetricAsked"},
		"the maximum": {spec: awake + "maxReplicaCount: 3", from: 2, readings: []Reading{asking(9)}, want: "15s 3 AtMaximum"},
		"a cluster that drops the tolerance": {spec: awake + behaving("scaleUp: {tolerance: 0}"), cluster: Cluster{DropsTolerance: true},
			from: 20, readings: []Reading{asking(21)}},
		"shifted syncs": {spec: awake, cluster: Cluster{FirstSync: 7 * s}, from: 1, readings: []Reading{asking(2)}, want: "7s 2 MetricAsked"},

		"polls and syncs both count failures": {spec: awake + fallback, from: 2, readings: []Reading{broken}, want: "30s 4 MetricAsked"},
		"a success resets the failures": {spec: awake + fallback, from: 2, readings: []Reading{broken},
			then: []action{reads(15*s, asking(2)), reads(30*s, broken)}, want: "1m15s 4 MetricAsked"},
		"at zero only polls count failures": {spec: fallback, readings: []Reading{broken}, want: "1m30s 1 Activated, 1m30s 4 MetricAsked"},
		"a Value fallback cannot wake":      {spec: fallback + "triggers: [{metricType: Value}]", readings: []Reading{broken}},
		"a fallback to 0 stops the target, until it starts": {spec: "fallback: {failureThreshold: 99, replicas: 0}", from: 3, readings: []Reading{broken},
			want: "0s 0 Deactivated, 49m30s 1 Activated"},
		"a failure is not inactivity": {from: 3, readings: []Reading{broken}},
		"a target of 0 holds":         {spec: awake, from: 3, readings: []Reading{{Value: 5, Target: 0.0004}}},
		"KEDA takes NaN for 0":        {spec: awake, from: 3, readings: []Reading{asking(math.NaN())}, want: "5m15s 1 AtMinimum"},

		"the race stops the target": {race: true, from: 3, readings: []Reading{asking(3)}, then: []action{reads(m, broken)}, want: "6m0s 0 Deactivated"},
		"an active trigger does not prevent it": {spec: "triggers: [{}, {}]", race: true, from: 3, readings: []Reading{asking(3), asking(1)},
			then: []action{reads(m, asking(3), broken), reads(7*m, asking(3), idle)}, want: "6m0s 0 Deactivated, 6m30s 1 Activated, 6m30s 3 MetricAsked"},
		"pushes prevent it": {race: true, from: 3, readings: []Reading{asking(3)}, then: append([]action{reads(m, broken)}, pushes(m, time.Hour, m)...)},
		"a fallback prevents it": {spec: fallback, race: true, from: 3, readings: []Reading{asking(3)}, then: []action{reads(m, broken)},
			want: "2m0s 4 MetricAsked"},

		"cached metrics wait for the poll": {spec: awake + "pollingInterval: 100, triggers: [{useCachedMetrics: true}]", from: 1, readings: []Reading{asking(1)},
			then: []action{reads(s, asking(2))}, want: "1m45s 2 MetricAsked"},
		"cpu alone never reaches zero":   {spec: "triggers: [{type: cpu, metricType: Utilization}]", from: 2, readings: []Reading{using(0, 0)}, want: "5m15s 1 AtMinimum"},
		"cpu does not keep it from zero": {spec: "triggers: [{type: cpu}, {}]", from: 2, readings: []Reading{using(1, 1), idle}, want: "0s 0 Deactivated"},
		"cpu beside a formula": {spec: `triggers: [{name: a}, {type: cpu}], advanced: {scalingModifiers: {formula: a, target: "1"}}`,
			from: 2, readings: []Reading{asking(1), using(1, 1)}, want: "15s 4 MetricAsked"},

		"a formula holds while a trigger fails": {spec: computing(`formula: a, target: "1"`), from: 2, readings: []Reading{asking(9), broken}},
		"a fallback replaces the formula":       {spec: fallback + computing(`formula: a, target: "2"`), from: 2, readings: []Reading{asking(2), broken}, want: "30s 4 MetricAsked"},
		"unless its target is a fraction":       {spec: fallback + computing(`formula: a, target: "0.5"`), from: 2, readings: []Reading{asking(2), broken}},
		"a formula that cannot run is inactive": {spec: computing(`formula: "[1, 2][int(a)]", target: "1"`), from: 2, readings: []Reading{asking(7), idle}, want: "0s 0 Deactivated"},
		"a formula per ready pod": {spec: "maxReplicaCount: 4," + computing(`formula: "a > b ? 3 : 0", target: "2", metricType: Value`), from: 2,
			readings: []Reading{asking(2), asking(1)}, want: "15s 3 MetricAsked, 30s 4 AtMaximum"},

		"a pause stops both": {from: 2, readings: []Reading{asking(2)},
			then: append([]action{annotates(m, keda.Annotations{keda.Paused: "true"}), reads(m, idle)}, pushes(2*m, 2*m, s)...)},
		"after a pause the HPA is new": {spec: awake, from: 2, readings: []Reading{asking(2)},
			then: []action{annotates(70*s, keda.Annotations{keda.PausedReplicas: "7"}), annotates(10*m, nil)}, want: "1m10s 7 Paused, 15m15s 2 MetricAsked"},
		"paused scale-out keeps zero": {spec: `annotations: {autoscaling.keda.sh/paused-scale-out: "true"}`, readings: []Reading{asking(2)}},
	} {
		t.Run(name, func(t *testing.T) {
			w := &world{spec: test.from, readings: test.readings}
			loop := start(t, scaledObject(t, test.spec), test.cluster, w)
			loop.LoseRace = test.race
			for _, a := range test.then {
				loop.RunUntil(a.at)
				a.do(loop, w)
			}
			loop.RunUntil(time.Hour)
			var got []string
			for _, d := range w.changes {
				got = append(got, fmt.Sprint(d.At, d.To, " ", d.Reason))
			}
			if got := strings.Join(got, ", "); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
		})
	}
}

func TestStepTellsWhyTheCountStays(t *testing.T) {
	w := &world{spec: 5, readings: []Reading{broken, asking(9)}}
	loop := start(t, scaledObject(t, "maxReplicaCount: 5, triggers: [{}, {}]"), Cluster{}, w)
	for _, want := range []Decision{
		{From: 5, To: 5, Asked: 5, Trigger: -1, Reason: MetricFailed, Failing: true},
		{At: 15 * time.Second, From: 5, To: 5, Asked: 9, Trigger: 1, Reason: AtMaximum, ByHPA: true, Failing: true},
	} {
		if got := loop.Step(); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	if len(w.changes) > 0 {
		t.Errorf("the world was told of %v, which changes nothing", w.changes)
	}
}

func TestNewRefuses(t *testing.T) {
	for spec, want := range map[string]string{
		"triggers: []":                                                "no trigger",
		"triggers: [{metricType: Utilization}]":                       "trigger 1 has metricType Utilization",
		"minReplicaCount: 101":                                        "above maxReplicaCount",
		"maxReplicaCount: 0":                                          "too low",
		"minReplicaCount: 2, idleReplicaCount: 2":                     "not below minReplicaCount",
		"pollingInterval: 0":                                          "pollingInterval",
		"fallback: {replicas: -1}":                                    "negative",
		"fallback: {behavior: scalingModifiers}":                      "without a formula",
		computing(`target: "1"`):                                      "without a formula",
		computing(`formula: a`):                                       `target is ""`,
		computing(`formula: a, target: "NaN"`):                        `target is "NaN"`,
		computing(`formula: c, target: "1"`):                          "unknown name c",
		computing(`formula: "a +\n", target: "1"`):                    "unexpected token",
		computing(`formula: "a > b", target: "1"`):                    "refuses the formula",
		computing(`formula: a, target: "1", activationTarget: x`):     `activationTarget is "x"`,
		computing(`formula: a, target: "1", metricType: Utilization`): "metricType is Utilization",
	} {
		_, err := New(scaledObject(t, spec), Cluster{}, &world{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %v, want one line with %q", spec, err, want)
		}
	}
}

// BenchmarkWeek steps a week at the default periods, with a load that changes at every sync.
func BenchmarkWeek(b *testing.B) {
	o := scaledObject(b, behaving(""))
	for b.Loop() {
		w := &world{readings: make([]Reading, 1)}
		for loop := start(b, o, Cluster{}, w); loop.Now() < 7*24*time.Hour; loop.Step() {
			w.readings[0] = asking(50 + 40*math.Sin(loop.Now().Hours()))
		}
	}
}
