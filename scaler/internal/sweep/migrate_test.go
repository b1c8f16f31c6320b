package sweep

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farscale/farscale/scaler/internal/autoscaler"
	"github.com/farscale/farscale/scaler/internal/keda"
	"github.com/farscale/farscale/scaler/manifest"
	"github.com/farscale/farscale/scaler/migrate"
)

// What migrate prints keeps every invariant, and settles where the HPA that it replaces would.
func TestMigratedHPA(t *testing.T) {
	t.Parallel()
	for signal, count := range map[signal]uint64{cpu: 80, flatMemory: 30, sharedMemory: 50, podMetric: 60, objectMetric: 30} {
		sweep(t, signal, count, func(t *testing.T, s *scenario) outcome {
			s.Migrated = true
			// An HPA has none of these settings.
			s.PodsPerReplica, s.Warmup, s.Fallback, s.ToZero = 1, 0, 0, false
			if s.Tolerance == onTrigger || s.Tolerance == behindProxy {
				s.Tolerance = defaultTolerance
			}
			if s.Load == 0 {
				s.Start, s.Load, s.LaterLoad = 1, 1, 1
			}
			if s.Seed%2 == 0 && s.Start <= 10 {
				s.Most = 10 // Up to here, migrate leaves the tolerance on the HPA.
			}
			return runBesideHPA(t, *s)
		})
	}
}

func runBesideHPA(t *testing.T, s scenario) outcome {
	t.Helper()
	result := run(t, s, migrated(t, s.hpa()))
	if result.violation == nil {
		result.violation = compareWithHPA(t, s, result)
	}
	return result
}

// compareWithHPA does not ask for equal counts, because where one settles within a tolerance depends on the way there.
func compareWithHPA(t *testing.T, s scenario, migrated outcome) error {
	t.Helper()
	if s.Signal.isMemory() && s.Tolerance == noTolerance {
		s.Tolerance = defaultTolerance // farscale always gives memory that much.
	}
	original := runPlainHPA(t, s)
	// The HPA rounds utilization down to a whole percent, and farscale does not.
	roundedAway := 0.0
	if s.Signal == cpu || s.Signal.isMemory() {
		roundedAway = 1.0 / targetPercent
	}

	low, high := s.band(s.LaterLoad, tolerances[s.Tolerance]+roundedAway)
	if s.Signal != flatMemory && (min(original.final, migrated.final) < min(low, s.Most) || max(original.final, migrated.final) > high) {
		return fmt.Errorf("the HPA settles at %d and farscale at %d, which are not both within %d to %d", original.final, migrated.final, low, high)
	}
	if calm := s.Release == "" && s.Failure == "" && s.Loss == ""; calm && len(original.path) == 0 && len(migrated.path) > 0 {
		return fmt.Errorf("the HPA never leaves %d", s.Start)
	}

	// Handed the count at which farscale has settled, the HPA must leave it alone.
	count := migrated.final
	handedBack := runPlainHPA(t, scenario{Signal: s.Signal, Start: count, Load: s.LaterLoad, Base: s.Base, Tolerance: s.Tolerance, Window: s.Window, Most: s.Most}.withDefaults())
	if len(handedBack.path) == 0 {
		return nil
	}
	exact, chosen := s.usage(s.LaterLoad, int(count))*float64(count), float64(handedBack.path[0].To)
	if chosen < exact && chosen >= exact-roundedAway*float64(count) && chosen < float64(count) {
		return nil
	}
	return fmt.Errorf("the HPA would not stay at %d%s", count, handedBack.path)
}

// tolerances are those in force on a plain HPA.
var tolerances = map[tolerance]float64{defaultTolerance: 0.1, droppedTolerance: 0.1, noTolerance: 0, largeTolerance: 0.2}

func (s *scenario) hpa() *autoscalingv2.HorizontalPodAutoscaler {
	name := autoscalingv2.MetricIdentifier{Name: "load"}
	average := autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: resource.NewQuantity(targetValue, resource.DecimalSI)}
	var metric autoscalingv2.MetricSpec
	switch s.Signal {
	case podMetric:
		metric.Type, metric.Pods = autoscalingv2.PodsMetricSourceType, &autoscalingv2.PodsMetricSource{Metric: name, Target: average}
	case objectMetric:
		service := autoscalingv2.CrossVersionObjectReference{APIVersion: "v1", Kind: "Service", Name: targetName}
		metric.Type, metric.Object = autoscalingv2.ObjectMetricSourceType, &autoscalingv2.ObjectMetricSource{DescribedObject: service, Metric: name, Target: average}
	default:
		metric.Type, metric.Resource = autoscalingv2.ResourceMetricSourceType, &autoscalingv2.ResourceMetricSource{
			Name:   corev1.ResourceName(triggerKeys[s.Signal]["measure"]),
			Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(int32(targetPercent))},
		}
	}
	ref := s.scaleTarget()
	hpa := &autoscalingv2.HorizontalPodAutoscaler{
		TypeMeta:   metav1.TypeMeta{APIVersion: "autoscaling/v2", Kind: "HorizontalPodAutoscaler"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: targetName},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: ref.APIVersion, Kind: ref.Kind, Name: ref.Name},
			MaxReplicas:    s.Most, Metrics: []autoscalingv2.MetricSpec{metric},
		},
	}
	if s.Tolerance != droppedTolerance {
		hpa.Spec.Behavior = s.behavior()
	}
	return hpa
}

// migrated returns what farscale migrate hpa prints.
func migrated(t *testing.T, hpa *autoscalingv2.HorizontalPodAutoscaler) (object keda.Manifest) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var text bytes.Buffer
	must(json.NewEncoder(&text).Encode(hpa))
	input, err := manifest.Read("hpa", &text, 1<<20)
	must(err)
	plan, err := migrate.HPA(t.Context(), migrate.Input{Objects: input, ScalerAddress: "farscale.keda:9090", PodSelector: "app=web"})
	must(err)
	must(plan.Write(&text))
	printed, err := manifest.Read("printed", &text, 1<<20)
	must(err)
	must(printed[0].Into(&object))
	return object
}

// scaledByHPA gives the same samples to an HPA without KEDA.
type scaledByHPA struct{ scaledWorld }

func (w *scaledByHPA) Read(now time.Duration, _ int) autoscaler.Reading {
	if w.Signal == objectMetric {
		return autoscaler.Reading{Value: w.data.seen * targetValue, Failed: w.data.broken}
	}
	samples := map[*pod]sample{}
	for _, s := range w.scrapes[0].samples {
		samples[s.pod] = s
	}
	// The HPA reads whole thousandths, so a request is large enough to hide that.
	request, target := 1000.0, 1000.0*targetPercent/100
	if w.Signal == podMetric {
		target = targetValue
	}
	reading := autoscaler.Reading{Failed: w.loses(backendDown, now)}
	for _, p := range w.target.pods {
		s, sampled := samples[p]
		reading.Pods = append(reading.Pods, autoscaler.Pod{
			Value: s.usage * target, Request: request, Pending: p.pending, NoSample: !sampled || s.lost, Starting: !s.warm,
		})
	}
	return reading
}

func runPlainHPA(t *testing.T, s scenario) outcome {
	t.Helper()
	api := newAPIServer(&s)
	api.unread = true
	w := &scaledByHPA{scaledWorld{world: newWorld(&s, api, nil)}}
	loop, err := autoscaler.NewPlainHPA(s.hpa().Spec, s.cluster(), w)
	if err != nil {
		t.Fatal(err)
	}
	// With no tolerance, the HPA's rounding can keep it moving between two counts for ever.
	for now := time.Duration(0); !w.settled() && now < longestRun; now += tick {
		w.advance(now)
		loop.RunUntil(now)
	}
	return outcome{path: w.path, final: w.target.replicas}
}
