package autoscaler

import (
	"testing"

	"github.com/farscale/farscale/scaler/internal/keda"
)

func TestJobsFor(t *testing.T) {
	// The first has the larger value, and the second asks for more jobs.
	active := []Metric{{Value: 25, Target: 10}, {Value: 9, Target: 1}}
	for settings, want := range map[string]Jobs{
		"": {Combined: 3, Unbounded: 3, Bounded: 3},
		"scalingStrategy: {multipleScalersCalculation: min}":                     {Combined: 9, Unbounded: 9, Bounded: 9},
		"scalingStrategy: {multipleScalersCalculation: avg}, maxReplicaCount: 5": {Combined: 4, Unbounded: 6, Bounded: 4},
		"scalingStrategy: {multipleScalersCalculation: sum}, maxReplicaCount: 5": {Combined: 8, Unbounded: 12, Bounded: 5},
		"minReplicaCount: 2, maxReplicaCount: 4":                                 {Combined: 2, Unbounded: 3, Bounded: 2, Least: 2},
	} {
		if got := JobsFor(new(parse[keda.Settings](t, settings)), active); got != want {
			t.Errorf("{%s}: got %+v, want %+v", settings, got, want)
		}
	}
}
