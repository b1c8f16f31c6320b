package autoscaler

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/farscale/farscale/scaler/internal/keda"
)

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomRules(r *rand.Rand) *autoscalingv2.HPAScalingRules {
	rules := &autoscalingv2.HPAScalingRules{
		StabilizationWindowSeconds: pick(r, nil, new(int32(0)), new(r.Int32N(200))),
		Tolerance:                  pick(r, nil, new(resource.MustParse("0")), new(resource.MustParse("0.25"))),
		SelectPolicy:               pick(r, nil, nil, nil, new(autoscalingv2.MinChangePolicySelect), new(autoscalingv2.DisabledPolicySelect)),
	}
	for range r.IntN(3) {
		rules.Policies = append(rules.Policies, autoscalingv2.HPAScalingPolicy{
			Type: pick(r, autoscalingv2.PodsScalingPolicy, autoscalingv2.PercentScalingPolicy), Value: 1 + r.Int32N(100), PeriodSeconds: 1 + r.Int32N(90),
		})
	}
	return rules
}

// randomObject has two triggers, named a and b.
func randomObject(r *rand.Rand) (o ScaledObject) {
	o.MinReplicaCount = r.Int32N(4)
	o.MaxReplicaCount = new(3 + r.Int32N(100))
	o.PollingInterval, o.CooldownPeriod = new(5+r.Int32N(60)), new(r.Int32N(400))
	o.IdleReplicaCount = pick(r, nil, nil, new(int32(0)))
	o.Triggers = []keda.Trigger{{Name: "a"}, {Name: "b"}}
	if r.IntN(3) > 0 {
		o.Advanced.HPA.Behavior = &autoscalingv2.HorizontalPodAutoscalerBehavior{ScaleUp: randomRules(r), ScaleDown: randomRules(r)}
	}
	return o
}

func randomReading(r *rand.Rand) Reading {
	return pick(r, idle, idle, broken, asking(float64(r.IntN(120))), asking(r.Float64()*20), asking(pick(r, math.NaN(), math.Inf(1), -1, 1e300)))
}

// wander changes the readings at random for an hour, and returns every decision.
func wander(r *rand.Rand, loop *Loop, w *world) (decisions []Decision) {
	for loop.Next() < time.Hour {
		if w.readings == nil || r.IntN(12) == 0 {
			w.readings, w.surge = []Reading{randomReading(r), randomReading(r)}, pick[int32](r, 0, 0, 1, 5)
		}
		decisions = append(decisions, loop.Step())
	}
	return decisions
}

// brokenRule returns the first rule of KEDA and the HPA that a run breaks, or "".
func brokenRule(o ScaledObject, decisions []Decision) string {
	h := o.HPA(Cluster{})
	lastActive := -time.Hour
	for i, d := range decisions {
		rule := ""
		switch {
		case i > 0 && (d.At < decisions[i-1].At || d.From != decisions[i-1].To):
			rule = "each decision follows the one before"
		case d.Reason == Active || d.Reason == Activated:
			lastActive = d.At
		case d.To == d.From:
		case d.To == 0 && (d.ByHPA || !o.ReachesZero() || d.At < lastActive+o.Cooldown()):
			rule = "only KEDA scales to zero, and only after the cooldown"
		case d.To != 0 && d.To != h.Bound(d.To):
			rule = "the count stays within the bounds"
		case d.From != h.Bound(d.From):
		case d.To < d.From && d.Failing && o.Fallback == nil && o.Advanced.ScalingModifiers.Formula == "" && (!d.ByHPA || d.Asked < d.From):
			rule = "a failure never lowers the count"
		case !d.ByHPA:
		case d.To > d.From && h.Up.Disabled(), d.To < d.From && h.Down.Disabled():
			rule = "a disabled direction is not taken"
		case d.To < d.From && slices.ContainsFunc(decisions[:i+1], func(e Decision) bool {
			return e.ByHPA && e.Trigger >= 0 && e.Reason != MetricFailed && e.At > d.At-h.Down.window() && e.Asked > d.To
		}):
			rule = "the count is never lowered below a recommendation within the window"
		}
		if rule != "" {
			return fmt.Sprintf("%s, but: %+v", rule, d)
		}
	}
	return ""
}

func TestRulesHoldInRandomRuns(t *testing.T) {
	seen := map[Reason]bool{}
	for seed := range uint64(500) {
		run := func() (ScaledObject, []Decision) {
			r := rand.New(rand.NewPCG(seed, 0))
			o, w := randomObject(r), &world{spec: r.Int32N(120)}
			o.Fallback = pick(r, nil, nil, &keda.Fallback{FailureThreshold: r.Int32N(4), Replicas: r.Int32N(9), Behavior: pick(r, "", "currentReplicas")})
			return o, wander(r, start(t, o, Cluster{}, w), w)
		}
		o, decisions := run()
		if rule := brokenRule(o, decisions); rule != "" {
			t.Fatalf("seed %d: %s", seed, rule)
		}
		if _, again := run(); !slices.Equal(decisions, again) {
			t.Fatalf("seed %d: two runs differ", seed)
		}
		for _, d := range decisions {
			seen[d.Reason] = true
		}
	}
	for _, reason := range []Reason{Activated, Deactivated, CoolingDown, WithinTolerance, MetricFailed, Stabilised, PolicyLimited, AtMinimum, AtMaximum} {
		if !seen[reason] {
			t.Errorf("no run gives the reason %s", reason)
		}
	}
}

// Settle skips KEDA and the first window, which must not change where a steady load ends.
func TestSteadyLoadEndsWhereSettleSays(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 1))
		o, load := randomObject(r), 0.5+r.Float64()*110
		h := o.HPA(Cluster{})
		h.Metrics = []Metric{{Value: Milli(load), Target: 1000}}
		w := &world{spec: h.Bound(r.Int32N(100)), readings: []Reading{asking(load), idle}}
		path := h.Settle(w.Counts(0))
		start(t, o, Cluster{}, w).RunUntil(3 * time.Hour)

		if !slices.Equal(w.counts(), path[1:]) {
			t.Fatalf("seed %d: for a load of %g the loop goes %v, and Settle %v", seed, load, w.counts(), path)
		}
		ratio := load / float64(w.spec)
		if w.spec != h.Bound(CountOf(load)) && !h.Up.Disabled() && !h.Down.Disabled() && (ratio < 0.999-h.Down.Tolerance || ratio > 1.001+h.Up.Tolerance) {
			t.Fatalf("seed %d: a load of %g ends at %d, outside the tolerance", seed, load, w.spec)
		}
	}
}

func TestSettleEndsALongWalk(t *testing.T) {
	o := scaledObject(t, "maxReplicaCount: 2000000000,"+behaving("scaleUp: {policies: [{type: Pods, value: 1, periodSeconds: 1800}]}"))
	h := o.HPA(Cluster{})
	h.Metrics = []Metric{{Value: 1e9, Target: 1}}
	if path := h.Settle(Counts{Spec: 1, Status: 1}); path[1] != 2 || path[len(path)-1] != 1e9 {
		t.Errorf("the path goes to %d first and to %d last, want 2 and 1e9", path[1], path[len(path)-1])
	}
}

func TestMilliRoundsAsPrintingDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		value := pick(r, r.Float64()*math.Pow10(r.IntN(18)), (float64(r.Int64N(1e12)>>r.IntN(40))+0.5)/1000)
		want, err := strconv.ParseFloat(strings.Replace(fmt.Sprintf("%.3f", value), ".", "", 1), 64)
		if got := Milli(value); err != nil || got != want {
			t.Fatalf("Milli(%v) = %v, want %v (%v)", value, got, want, err)
		}
	}
}

// FuzzLoop gives the loop any formula, target and paused-replicas, with random settings and readings.
func FuzzLoop(f *testing.F) {
	f.Add(uint64(1), "", "", "")
	f.Add(uint64(2), "a + b", "2", "")
	f.Add(uint64(3), "(a ?? 3) / b", "0.5", "")
	f.Add(uint64(4), "a > 2 ? nil : max(a, b)", "1e3", "x")
	f.Fuzz(func(t *testing.T, seed uint64, formula, target, paused string) {
		r := rand.New(rand.NewPCG(seed, 2))
		o, w := randomObject(r), &world{spec: r.Int32N(120)}
		o.Advanced.ScalingModifiers = keda.ScalingModifiers{Formula: formula, Target: target}
		o.Fallback = pick(r, nil, &keda.Fallback{Replicas: 3}, &keda.Fallback{Replicas: 3, Behavior: "scalingModifiers"})
		o.Triggers[1].MetricType, o.Triggers[1].UseCachedMetrics = pick(r, "", autoscalingv2.ValueMetricType), r.IntN(2) == 0
		loop, err := New(o, Cluster{}, w)
		if err != nil {
			if strings.Contains(err.Error(), "\n") || len(err.Error()) > 900 {
				t.Errorf("the error is not one short line: %q", err)
			}
			return
		}
		if rule := brokenRule(o, wander(r, loop, w)); rule != "" {
			t.Fatal(rule)
		}
		w.changes = nil
		loop.Annotate(keda.Annotations{keda.PausedReplicas: paused})
		if loop.RunUntil(2 * time.Hour); len(w.changes) > 1 || w.spec < 0 {
			t.Errorf("paused at %q, the count goes %v", paused, w.counts())
		}
	})
}
