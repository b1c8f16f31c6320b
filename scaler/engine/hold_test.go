package engine

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"testing"

	"github.com/farscale/farscale/internal/fixture"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/autoscaler"
	"github.com/farscale/farscale/scaler/internal/target"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

// fixed is a source whose every trigger gives one reading, for a target of 100.
type fixed struct {
	echo
	reading source.Reading
}

func (f fixed) Parse(*source.Metadata) source.Trigger { return f }
func (fixed) Spec() source.Spec                       { return source.Spec{Measure: "load", Target: 100} }

func (f fixed) Read(context.Context, *source.Request) (source.Reading, error) {
	reading := f.reading
	if reading.Gap != nil {
		reading.Gap = new(*reading.Gap)
	}
	return reading, nil
}

func gapOf(kind source.GapKind, atLeast, value float64) source.Reading {
	return source.Reading{Value: value, Gap: &source.Gap{AtLeast: atLeast, AtMost: value, Kind: kind, Cause: fault.NoData("a part is missing")}}
}

func running(replicas, pods int) string {
	return fixture.Deployment{Name: "web", Replicas: replicas, Metadata: "uid: web", Status: fmt.Sprint("replicas: ", pods)}.String()
}

func scaledBy(spec, trigger string) string {
	return fixture.ScaledObject{Name: "web", Metadata: "uid: so", Spec: spec, Triggers: []string{trigger}}.String()
}

func readFixed(t *testing.T, reading source.Reading, more keys, documents ...string) (Result, error) {
	t.Helper()
	metadata := keys{"source": "fixed"}
	maps.Copy(metadata, more)
	sources := map[string]source.Source{"fixed": fixed{reading: reading}}
	return New(t.Context(), sourcetest.View(t, documents...), config.Default(), sources, slog.New(slog.DiscardHandler)).Read(t.Context(), from("default", metadata))
}

// These stand for an error, in place of a value.
const byCause, byCure = -1, -2

const (
	fixedTrigger = "{type: external, metadata: {source: fixed}}"
	noTolerance  = `behavior: {scaleUp: {tolerance: "0"}, scaleDown: {tolerance: "0"}}`
	intolerant   = "advanced: {horizontalPodAutoscalerConfig: {" + noTolerance + "}}"
)

func TestHold(t *testing.T) {
	type documents = []string
	plain := scaledBy("", fixedTrigger)
	hpa := func(spec string) string {
		return "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: keda-hpa-web}, spec: {" + spec + "}}"
	}
	proxied := documents{
		fixture.ScaledObject{Name: "web", Target: "apiVersion: farscale.dev/v1alpha1, kind: ScaleProxy, name: web", Triggers: []string{fixedTrigger}}.String(),
		"{apiVersion: farscale.dev/v1alpha1, kind: ScaleProxy, metadata: {name: web}, spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}",
		running(30, 31),
	}
	formula := scaledBy("advanced: {scalingModifiers: {formula: a}}", fixedTrigger)
	formulaWith := func(more string) string {
		return scaledBy("advanced: {scalingModifiers: {formula: a, "+more+"}}", fixedTrigger)
	}
	job := "{apiVersion: keda.sh/v1alpha1, kind: ScaledJob, metadata: {name: web}, spec: {triggers: [" + fixedTrigger + "]}}"
	for name, c := range map[string]struct {
		reading   source.Reading
		documents documents
		want      float64
	}{
		"a lower bound that asks for more":    {gapOf(source.Faulty, 900, 900), documents{plain, running(4, 4)}, 900},
		"one that asks for the present count": {gapOf(source.Faulty, 350, 350), documents{plain, running(4, 4)}, 350},
		"one that asks for fewer":             {gapOf(source.Faulty, 300, 300), documents{plain, running(4, 4)}, byCause},
		"one that wakes":                      {gapOf(source.Faulty, 1, 1), documents{plain, running(0, 0)}, 1},
		"nothing seen is no zero":             {gapOf(source.Faulty, 0, 0), documents{plain, running(0, 0)}, byCause},
		"a routine gap":                       {gapOf(source.Routine, 100, 100), documents{plain, running(4, 4)}, 400},
		"a routine gap never wakes":           {gapOf(source.Routine, 0, 100), documents{plain, running(0, 0)}, 0},
		"an estimate does not lower":          {gapOf(source.Estimated, 100, 200), documents{plain, running(4, 4)}, 400},
		"an estimate does not raise":          {gapOf(source.Estimated, 100, 900), documents{plain, running(4, 4)}, 400},
		"an upper bound lowers":               {gapOf(source.Bounded, 100, 200), documents{plain, running(4, 4)}, 200},
		"but not into the HPA's tolerance":    {gapOf(source.Bounded, 100, 9700), documents{plain, running(100, 101)}, byCure},
		"a surge outside the tolerance":       {gapOf(source.Routine, 0, 0), documents{plain, running(100, 125)}, 10000},
		"a small workload's canary":           {gapOf(source.Routine, 0, 0), documents{plain, running(10, 11)}, 901},
		"a large workload's canary":           {gapOf(source.Routine, 0, 0), documents{plain, running(30, 31)}, byCure},
		"pods that are yet to be made":        {gapOf(source.Routine, 0, 0), documents{plain, running(30, 29)}, byCure},
		"tolerance 0":                         {gapOf(source.Routine, 0, 0), documents{scaledBy(intolerant, fixedTrigger), running(30, 31), hpa(noTolerance)}, 3000},
		"tolerance 0, dropped by the cluster": {gapOf(source.Routine, 0, 0), documents{scaledBy(intolerant, fixedTrigger), running(30, 31), hpa("")}, byCure},
		"a ScaleProxy":                        {gapOf(source.Routine, 0, 0), proxied, 3000},
		"metricType Value":                    {gapOf(source.Routine, 10, 10), documents{scaledBy("", "{metricType: Value, "+fixedTrigger[1:]), running(30, 31)}, 100},
		"metricType Value, over its target":   {gapOf(source.Faulty, 150, 150), documents{scaledBy("", "{metricType: Value, "+fixedTrigger[1:]), running(30, 31)}, 150},
		"a formula takes an estimate":         {gapOf(source.Estimated, 100, 200), documents{formula, running(4, 4)}, 200},
		"a formula takes no lower bound":      {gapOf(source.Routine, 900, 900), documents{formula, running(4, 4)}, byCause},
		"a formula does not adopt a canary":   {gapOf(source.Estimated, 0, 3000), documents{formula, running(30, 31)}, byCure},
		"nor by its own target":               {gapOf(source.Bounded, 2310, 2310), documents{formulaWith("target: '80'"), running(30, 31)}, byCure},
		"but it may ask for more":             {gapOf(source.Bounded, 4000, 4000), documents{formulaWith("target: '80'"), running(30, 31)}, 4000},
		"a Value formula adopts nothing":      {gapOf(source.Estimated, 0, 3000), documents{formulaWith("target: '1', metricType: Value"), running(30, 31)}, 3000},
		"a ScaledJob takes an estimate":       {gapOf(source.Estimated, 100, 200), documents{job}, 200},
		"a ScaledJob takes a lower bound":     {gapOf(source.Faulty, 200, 200), documents{job}, 200},
		"no caller, and no estimate":          {gapOf(source.Routine, 200, 200), nil, byCause},
		"no caller, but an estimate":          {gapOf(source.Estimated, 100, 200), nil, 200},
		"a whole reading is left to the HPA":  {source.Reading{Value: 3000}, documents{plain, running(30, 31)}, 3000},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := readFixed(t, c.reading, nil, c.documents...)
			switch c.want {
			case byCause:
				sourcetest.WantFault(t, err, fault.FailedPrecondition, "a part is missing")
			case byCure:
				sourcetest.WantFault(t, err, fault.FailedPrecondition, "a part is missing", "tolerance of scaleUp and scaleDown to 0, or scale a ScaleProxy")
			default:
				if err != nil || got.Value != c.want || got.Active != (c.want > 0) {
					t.Errorf("got %v, active %v, %v; want %v", got.Value, got.Active, err, c.want)
				}
			}
		})
	}
}

func TestAFormulaDoesNotRatchet(t *testing.T) {
	// Of 10 replicas, 8 carry 600 and 2 are Pending.
	pending := gapOf(source.Bounded, 600, 800)
	pending.Gap.NotServing = 200
	for _, c := range []struct {
		formula  string
		reading  source.Reading
		replicas int
		want     float64
	}{
		{"max(load, queue)", pending, 10, 800},
		{"load / 2", pending, 10, 800},
		{"load + 200", pending, 10, 600},
		{"load * 1.2", pending, 10, 600},
		{"load + queue", pending, 10, 600},
		{"max(load, queue)", gapOf(source.Estimated, 0, 1000), 10, 1000},
		{"load + queue", gapOf(source.Estimated, 0, 1000), 10, byCause},
		{"load + queue", gapOf(source.Estimated, 0, 100), 1, 100},
		{"load + queue", gapOf(source.Routine, 1100, 1100), 10, 1100},
		{"load + queue", gapOf(source.Routine, 900, 900), 10, byCause},
		{"load - queue", gapOf(source.Routine, 1100, 1100), 10, byCause},
		{"min(load, queue)", gapOf(source.Faulty, 1100, 1100), 10, byCause},
	} {
		t.Run(fmt.Sprint(c.formula, " on ", c.reading.Gap.AtLeast), func(t *testing.T) {
			object := scaledBy(fmt.Sprintf("advanced: {scalingModifiers: {formula: %q, target: '100'}}", c.formula),
				"{name: load, type: external, metadata: {source: fixed}}, {name: queue, type: kafka}")
			got, err := readFixed(t, c.reading, nil, object, running(c.replicas, c.replicas))
			if c.want == byCause {
				sourcetest.WantFault(t, err, fault.FailedPrecondition, "a part is missing")
			} else if err != nil || got.Value != c.want {
				t.Errorf("got %v, %v; want %v", got.Value, err, c.want)
			}
		})
	}
}

func TestMissingDataDoesNotMakeARunningTargetInactive(t *testing.T) {
	for replicas, want := range map[int]bool{0: false, 1: true, 9: true} {
		got, err := readFixed(t, gapOf(source.Routine, 300, 300), keys{"activationTargetValue": "5k"}, scaledBy("", fixedTrigger), running(replicas, replicas))
		if err != nil || got.Active != want {
			t.Errorf("at %d replicas: active is %v, %v; want %v", replicas, got.Active, err, want)
		}
	}
}

func TestAnUpperBoundLetsATriggerTurnInactive(t *testing.T) {
	for atMost, want := range map[float64]bool{20: false, 30: false, 40: true} {
		for _, replicas := range []int{1, 9} {
			got, err := readFixed(t, gapOf(source.Bounded, 20, atMost), keys{"activationTargetValue": "30"}, scaledBy("", fixedTrigger), running(replicas, replicas))
			if err != nil || got.Active != want {
				t.Errorf("at most %v, at %d replicas: active is %v, %v; want %v", atMost, replicas, got.Active, err, want)
			}
		}
	}
}

func TestTheTriggersOwnTolerance(t *testing.T) {
	for read, want := range map[float64]float64{2690: 2690, 2700: 3000, 2950: 2950, 3100: 3000, 3300: 3000, 3310: 3310} {
		for _, tolerance := range []string{"0.1", "100m", "10 %"} {
			got, err := readFixed(t, source.Reading{Value: read}, keys{"tolerance": tolerance}, scaledBy(intolerant, fixedTrigger), running(30, 31))
			if err != nil || got.Value != want {
				t.Errorf("%v with tolerance %s reads %v, %v; want %v", read, tolerance, got.Value, err, want)
			}
		}
	}
	_, err := readFixed(t, source.Reading{}, keys{"tolerance": "10"})
	sourcetest.WantFault(t, err, fault.InvalidArgument, "write 0.1 or 10%")
}

// Whatever is answered for a gap, the HPA never lowers the count below the upper bound,
// and raises it only for what was really seen.
func FuzzHold(f *testing.F) {
	f.Add(uint16(30), uint16(31), uint32(0), uint32(3000_000), uint8(10), uint8(2), uint32(100_000))
	f.Add(uint16(20), uint16(19), uint32(500), uint32(700), uint8(0), uint8(3), uint32(1))
	f.Fuzz(func(t *testing.T, spec, status uint16, least, more uint32, percent, kind uint8, milliTarget uint32) {
		tolerance := float64(percent%100) / 100
		l := &loop{
			object: &kube.ScaledObject{}, counts: autoscaler.Counts{Spec: int32(spec) + 1, Status: int32(status)},
			tolerance: target.Tolerance{Up: tolerance, Down: tolerance}, target: (float64(milliTarget) + 1) / 1000,
		}
		reading := gapOf(source.GapKind(kind%4), float64(least)/1000, (float64(least)+float64(more))/1000)
		value, err := l.bridge(reading, 0, nil)
		if err != nil {
			if tolerance == 0 && reading.Gap.Kind != source.Faulty && l.counts.Status >= l.counts.Spec {
				t.Errorf("%+v with no tolerance holds by an error: %v", l, err)
			}
			return
		}
		switch chosen := l.chooses(value); {
		case chosen > l.counts.Spec && l.asks(reading.Gap.AtLeast) <= l.counts.Spec:
			t.Errorf("%+v: %v raises the count to %d on missing data", l, value, chosen)
		case chosen < l.counts.Spec && (reading.Gap.Kind != source.Bounded || chosen < l.asks(reading.Value)):
			t.Errorf("%+v: %v lowers the count to %d on missing data", l, value, chosen)
		}
	})
}
