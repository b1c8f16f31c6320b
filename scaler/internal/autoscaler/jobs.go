package autoscaler

import (
	"cmp"
	"math"

	"github.com/farscale/farscale/scaler/internal/keda"
)

// Jobs is what KEDA wants for a ScaledJob, before its scalingStrategy takes the running jobs off.
type Jobs struct {
	// Combined is what multipleScalersCalculation makes of the triggers, each cut to the maximum.
	Combined int32
	// Unbounded is what they would ask for with no maximum, and Bounded what the maximum leaves.
	Unbounded, Bounded int32
	// Least is minReplicaCount, which is added to what the triggers ask for.
	Least int32
}

// Count returns the number of jobs.
func (j Jobs) Count() int32 { return j.Least + j.Bounded }

// JobCalculation returns multipleScalersCalculation, or its default.
func JobCalculation(s *keda.Settings) string {
	return cmp.Or(s.ScalingStrategy.MultipleScalersCalculation, "max")
}

// JobsFor returns the jobs for the metrics of a ScaledJob's active triggers.
func JobsFor(s *keda.Settings, active []Metric) Jobs {
	least, room := min(s.MinReplicaCount, s.MaxReplicas()), s.MaxReplicas()
	if s.MaxReplicaCount != nil && s.MinReplicaCount <= room {
		room -= least
	}
	calculation := JobCalculation(s)
	combined := combineJobs(active, calculation, float64(room))
	return Jobs{Combined: combined, Unbounded: combineJobs(active, calculation, math.Inf(1)), Bounded: min(combined, room), Least: least}
}

// combineJobs applies multipleScalersCalculation. As in KEDA, min and max compare the
// triggers' values, not their job counts.
// It divides a value by its target, whatever the metricType.
func combineJobs(active []Metric, calculation string, room float64) int32 {
	var chosen, jobs, sum float64
	for _, m := range active {
		own := min(m.Value/m.Target, room)
		sum += own
		if calculation == "min" && (chosen == 0 || m.Value < chosen) || calculation != "min" && m.Value > chosen {
			chosen, jobs = m.Value, own
		}
	}
	switch calculation {
	case "sum":
		jobs = sum
	case "avg":
		jobs = sum / float64(max(len(active), 1))
	}
	return CountOf(jobs)
}
