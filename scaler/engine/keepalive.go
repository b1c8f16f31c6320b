package engine

import (
	"context"
	"time"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/target"
	"github.com/farscale/farscale/scaler/kube"
)

// These bound the time between two pushes, each of which makes KEDA write the ScaledObject's status.
const shortestPushInterval, longestPushInterval = 250 * time.Millisecond, time.Minute

// keepAlive keeps KEDA's cooldown from running out while a trigger fails.
//
// KEDA closes a trigger's scaler after an error, and takes a poll that is under way
// for an inactive one. Once the cooldown has passed, that scales the target to zero.
// Each pushed true restarts the cooldown, but would also wake a sleeping target.
type keepAlive struct {
	// running says that the target was last known to be above zero.
	running bool
	// object is the ScaledObject as it was last read. It is nil for any other caller.
	object *kube.ScaledObject
	pushed time.Time
}

// succeeded notes a good reading. KEDA runs the target of an active trigger.
func (k *keepAlive) succeeded(ctx context.Context, cluster kube.Reader, t *trigger, active bool) {
	k.running, k.pushed = active, time.Time{}
	k.readCaller(ctx, cluster, t)
}

// mayStop reports whether KEDA may stop the target, as far as is known.
func (k *keepAlive) mayStop() bool {
	if k.object == nil {
		return true
	}
	_, applies := k.object.InactiveCount()
	return applies
}

// failed reports whether to push now, and how soon to ask again, or 0 for never. If the cluster cannot
// be read, it goes by what it last knew, since the pushes have kept that true.
func (k *keepAlive) failed(ctx context.Context, cluster kube.Reader, t *trigger) (push bool, next time.Duration) {
	if k.readCaller(ctx, cluster, t); k.object == nil {
		return false, 0
	}
	inactive, applies := k.object.InactiveCount()
	if !applies {
		return false, 0 // KEDA never stops this target.
	}
	if counts, err := target.Counts(ctx, cluster, k.object); err == nil || fault.ClassOf(err) == fault.NotFound {
		// Between an idle count and the minimum, a push would raise the count.
		k.running = counts.Spec > inactive && counts.Spec >= k.object.MinReplicaCount
	}
	if !k.running {
		return false, 0
	}
	interval := min(max(k.object.Cooldown()/4, shortestPushInterval), longestPushInterval)
	if push = time.Since(k.pushed) >= interval; push {
		k.pushed = time.Now()
	}
	return push, max(time.Until(k.pushed.Add(interval)), 1)
}

func (k *keepAlive) readCaller(ctx context.Context, cluster kube.Reader, t *trigger) {
	if o, err := cluster.Caller(ctx, t.caller.Namespace, t.caller.Name, t.caller.Metadata); err == nil || fault.ClassOf(err) == fault.NotFound {
		k.object = o
	}
}
