package sweep

import (
	"slices"
	"testing"
	"time"
)

// These scenarios once gave a wrong count, or a needless error. They are written out, because seeds change with draw.
func TestCases(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		scenario
		// counts are all that the workload goes through, after its first.
		counts []int32
	}{
		"steady memory beside a paused canary": {
			scenario{Signal: flatMemory, Kind: rollout, Start: 30, Base: 77.0 / 80, Release: canary, Surge: 0.03}, nil,
		},
		"a crashing pod does not block a scale-up": {
			scenario{Signal: podMetric, Start: 10, Load: 9.5, LaterLoad: 19.5, Failure: crashing, Share: 0.6, Tolerance: noTolerance}, []int32{20},
		},
		"a lasting error with a minimum of 0": {
			scenario{Signal: objectMetric, Start: 4, Load: 3.5, Loss: backendDown, ToZero: true}, nil,
		},
		"a canary ends just as the metrics API returns": {
			scenario{Signal: cpu, Kind: rollout, Start: 6, Load: 5.3, SampleLag: 3 * tick, Release: canary, Surge: 1, Loss: backendDown}, nil,
		},
		"a canary ends just as lost samples return": {
			scenario{Signal: podMetric, Kind: rollout, Start: 7, Load: 6.9, SampleLag: tick, Release: canary, Surge: 1, Loss: lostSamples, Share: 0.3}, nil,
		},
		"a StatefulSet shrinks for longer than the HPA's window": {
			scenario{Signal: cpu, Kind: statefulSet, Start: 40, Load: 2.9, SampleLag: 3 * tick, Window: 75 * time.Second}, []int32{3},
		},
		"idle canaries lower the mean of memory": {
			scenario{Signal: sharedMemory, Kind: rollout, Start: 10, Load: 9.9, Base: 0.1, Release: idleCanary, Surge: 1, Tolerance: behindProxy}, nil,
		},
		"every pod is replaced before the first new sample": {
			scenario{Signal: podMetric, Start: 6, Load: 5.5, SampleLag: 3 * tick, Release: rollingUpdate, Surge: 1, Tolerance: noTolerance}, nil,
		},
		"a large workload scales down while a few pods are new": {
			scenario{Signal: cpu, Start: 100, Load: 99.5, LaterLoad: 59.5, Release: rollingUpdate, Surge: 0.001, TroubleLasts: 10 * time.Minute, Tolerance: noTolerance}, []int32{60},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := c.withDefaults()
			result := run(t, s, s.scaledObject())
			var counts []int32
			for _, d := range result.path {
				if counts = append(counts, d.To); d.At >= troubleBegins+s.TroubleLasts {
					t.Errorf("the count went to %d only after the trouble", d.To)
				}
			}
			if result.violation != nil || !slices.Equal(counts, c.counts) {
				t.Errorf("want the counts %v: %s", c.counts, result.report(s))
			}
		})
	}
}
