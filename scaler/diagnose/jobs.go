package diagnose

import (
	"fmt"

	"github.com/farscale/farscale/scaler/internal/autoscaler"
	"github.com/farscale/farscale/scaler/internal/keda"
	"github.com/farscale/farscale/scaler/source"
)

// decideJobs returns how many jobs KEDA wants for a ScaledJob, which has no HPA.
func (x *explanation) decideJobs() *int32 {
	o := x.object
	var active []*reading
	var metrics []autoscaler.Metric
	for _, r := range x.readings {
		r.trigger.MetricType = "" // KEDA divides a ScaledJob's value by its target, whatever the type.
		if r.ask(nil); r.Active {
			active, metrics = append(active, r), append(metrics, r.metric())
		}
	}
	if o.Annotations.On(keda.Paused) {
		x.stepf("%s keeps KEDA from starting jobs", keda.Paused)
		return new(int32(0))
	}
	x.noteOtherScalers()
	calculation := autoscaler.JobCalculation(&o.Settings)
	if len(x.readings) == 0 || x.report.GetAtLeast() && calculation != "sum" {
		// Another scaler's trigger can lower the count too.
		x.report.AtLeast = false
		return nil
	}

	jobs := autoscaler.JobsFor(&o.Settings, metrics)
	switch len(active) {
	case 0:
		x.stepf("no trigger of farscale's is active, so none asks for a job")
	case 1:
		x.stepf("%s asks for %d jobs", active[0], *active[0].asks)
	default:
		x.stepf("multipleScalersCalculation %s makes %d jobs of the active triggers", calculation, jobs.Combined)
	}
	if jobs.Unbounded > jobs.Bounded {
		x.stepf("maxReplicaCount cuts that to %d", jobs.Bounded)
		x.find(source.Warning, "CappedByMax", fmt.Sprintf("# In the ScaledJob:\nspec:\n  maxReplicaCount: %d", int64(jobs.Unbounded)+int64(jobs.Least)),
			"the triggers ask for %d jobs, but maxReplicaCount is %d", jobs.Unbounded, o.MaxReplicas())
	}
	if jobs.Least > 0 {
		x.stepf("minReplicaCount adds %d", jobs.Least)
	}
	x.stepf("KEDA's scalingStrategy takes running jobs off that, and starts the rest")
	return new(jobs.Count())
}
