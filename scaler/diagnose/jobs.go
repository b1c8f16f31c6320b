package diagnose

import (
	"cmp"
	"fmt"

	"github.com/farscale/farscale/scaler/internal/autoscaler"
	"github.com/farscale/farscale/scaler/internal/keda"
	"github.com/farscale/farscale/scaler/source"
)

// decideJobs returns how many jobs KEDA wants for a ScaledJob, which has no HPA.
func (x *explanation) decideJobs() *int32 {
	o := x.object
	var active []*reading
	for _, r := range x.readings {
		r.trigger.MetricType = "" // KEDA divides a ScaledJob's value by its target, whatever the type.
		if r.ask(nil); r.Active {
			active = append(active, r)
		}
	}
	if o.Annotations.On(keda.Paused) {
		x.stepf("%s keeps KEDA from starting jobs", keda.Paused)
		return new(int32(0))
	}
	x.noteOtherScalers()
	calculation := cmp.Or(o.ScalingStrategy.MultipleScalersCalculation, "max")
	if len(x.readings) == 0 || x.report.GetAtLeast() && calculation != "sum" {
		// Another scaler's trigger can lower the count too.
		x.report.AtLeast = false
		return nil
	}

	least, room := min(o.MinReplicaCount, o.MaxReplicas()), o.MaxReplicas()
	if o.MaxReplicaCount != nil && o.MinReplicaCount <= room {
		room -= least
	}
	asked := combineJobs(active, calculation, float64(room))
	switch len(active) {
	case 0:
		x.stepf("no trigger of farscale's is active, so none asks for a job")
	case 1:
		x.stepf("%s asks for %d jobs", active[0], *active[0].asks)
	default:
		x.stepf("multipleScalersCalculation %s makes %d jobs of the active triggers", calculation, asked)
	}
	if unbounded := combineJobs(active, calculation, source.MaxValue); unbounded > min(asked, room) {
		x.stepf("maxReplicaCount cuts that to %d", min(asked, room))
		x.find(source.Warning, "CappedByMax", fmt.Sprintf("# In the ScaledJob:\nspec:\n  maxReplicaCount: %d", int64(unbounded)+int64(least)),
			"the triggers ask for %d jobs, but maxReplicaCount is %d", unbounded, o.MaxReplicas())
	}
	if least > 0 {
		x.stepf("minReplicaCount adds %d", least)
	}
	x.stepf("KEDA's scalingStrategy takes running jobs off that, and starts the rest")
	return new(least + min(asked, room))
}

// combineJobs applies multipleScalersCalculation. As in KEDA, min and max compare the
// triggers' values, not their job counts.
func combineJobs(active []*reading, calculation string, room float64) int32 {
	var chosen, jobs, sum float64
	for _, r := range active {
		m := r.metric()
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
	return autoscaler.CountOf(jobs)
}
