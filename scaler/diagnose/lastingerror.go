package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/farscale/farscale/scaler/internal/keda"
	"github.com/farscale/farscale/scaler/source"
)

// checkLastingError warns where KEDA can take a failing trigger for an inactive one, and so
// stop the target. farscale prevents that by pushing, which an external trigger cannot.
func (x *explanation) checkLastingError() {
	o := x.object
	at := slices.IndexFunc(x.readings, func(r *reading) bool { return r.trigger.Type == keda.External })
	fallback := cmp.Or(o.Fallback, &keda.Fallback{FailureThreshold: 3, Replicas: 1})
	if at < 0 || o.IsJob() || !o.ReachesZero() || o.Annotations.On(keda.PausedScaleIn) || fallback.Replicas == 0 {
		return // FallbackToZero reports the last of these.
	}
	// A fallback makes the trigger active, but only once it has started.
	startsAfter := time.Duration(fallback.FailureThreshold+2) * o.Polling()
	if o.FallsBack() && o.Cooldown() > startsAfter {
		return
	}
	fix := fmt.Sprintf("fallback: {failureThreshold: %d, replicas: %d, behavior: currentReplicasIfHigher}", fallback.FailureThreshold, max(fallback.Replicas, o.MinReplicaCount))
	if o.Cooldown() <= startsAfter {
		fix += fmt.Sprintf("\n  cooldownPeriod: %.0f", (startsAfter + o.Polling()).Seconds())
	}
	fix = inSpec(fix) + "\n# An error then also wakes a sleeping target."
	if !o.HasFormula() {
		fix += " Or set the trigger's type to external-push, which needs no fallback."
	}
	x.find(source.Warning, "ErrorCanStopWorkload", fix,
		"if %s fails for longer than the cooldown of %s, KEDA can take it for inactive, and scale %s to zero", x.readings[at], short(o.Cooldown()), o.ScaleTargetRef)
}
