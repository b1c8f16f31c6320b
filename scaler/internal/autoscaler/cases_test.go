package autoscaler

import (
	"slices"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/farscale/farscale/internal/loopcases"
)

// TestCases plays to the model the cases that the end-to-end tests play to KEDA and the HPA.
// It shifts the syncs against the polls, on which no case may depend.
func TestCases(t *testing.T) {
	for _, c := range loopcases.All {
		t.Run(c.Name, func(t *testing.T) {
			for _, firstSync := range []time.Duration{100 * time.Millisecond, 1900 * time.Millisecond, 2 * time.Second, 30 * time.Second} {
				// These are the settings of the end-to-end tests' cluster.
				playCase(t, c, Cluster{SyncPeriod: 2 * time.Second, DownscaleWindow: 2 * time.Second, FirstSync: firstSync})
			}
		})
	}
}

func playCase(t *testing.T, c loopcases.Case, cluster Cluster) {
	w := &world{spec: c.Start, surge: c.Surge, ready: new(int32(0))}
	for _, pod := range c.Pods {
		if pod != loopcases.Pending {
			*w.ready++
		}
	}
	var loop *Loop
	if c.PlainHPA != "" {
		loop = startPlain(t, parse[autoscalingv2.HorizontalPodAutoscalerSpec](t, c.PlainHPA), cluster, w)
	} else {
		loop = start(t, parse[ScaledObject](t, c.ScaledObjectSpec("")), cluster, w)
	}

	for i, phase := range c.Phases {
		w.readings, w.changes = nil, nil
		for _, r := range phase.Readings {
			reading := Reading{Value: r.Value, Target: loopcases.Target, Active: r.Active, Failed: r.Failed}
			for _, pod := range c.Pods {
				reading.Pods = append(reading.Pods, Pod{Value: r.Value, NoSample: pod != loopcases.Ready, Pending: pod == loopcases.Pending})
			}
			w.readings = append(w.readings, reading)
		}
		loop.Annotate(phase.Annotations)
		if phase.Push {
			loop.Push()
		}
		lasts := 2 * time.Minute
		if phase.Brief {
			lasts = loopcases.Hold * cluster.SyncPeriod
		}
		loop.RunUntil(loop.Now() + lasts)

		got := w.counts()
		if phase.Endless {
			got = got[:min(len(got), len(phase.Counts))]
		}
		if !slices.Equal(got, phase.Counts) {
			t.Fatalf("with the first sync at %s, phase %d goes %v, want %v", cluster.FirstSync, i+1, got, phase.Counts)
		}
	}
}

func startPlain(t *testing.T, spec autoscalingv2.HorizontalPodAutoscalerSpec, cluster Cluster, w World) *Loop {
	t.Helper()
	loop, err := NewPlainHPA(spec, cluster, w)
	if err != nil {
		t.Fatal(err)
	}
	return loop
}
