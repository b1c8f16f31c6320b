// Package autoscaler models what KEDA and the HPA decide. It knows nothing of farscale.
//
// A [Loop] steps both in virtual time, against a [World] that the caller supplies. For one moment
// alone, [ScaledObject] has KEDA's rules and [HPA] has the HPA's. The model follows KEDA 2.20 and
// Kubernetes 1.34, and the end-to-end tests compare it with them.
package autoscaler

import (
	"cmp"
	"math"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/farscale/farscale/scaler/internal/keda"
)

// World is the scale target and its triggers. Times count from the creation of the
// ScaledObject, and never go back.
type World interface {
	// Counts returns the target's counts. The loop keeps none, so the world may change them at any time.
	Counts(now time.Duration) Counts
	// Read returns the reading of the trigger with that index. It is called at polls and at syncs.
	Read(now time.Duration, trigger int) Reading
	// Scale sets spec.replicas to d.To. It is called only for a change.
	Scale(d Decision)
}

// Cluster holds the settings of the controller manager. The zero value is Kubernetes 1.35 with its defaults.
type Cluster struct {
	// SyncPeriod is the time between the HPA's syncs.
	SyncPeriod time.Duration
	// FirstSync shifts the syncs against KEDA's polls, which start at 0. The default is one SyncPeriod.
	FirstSync time.Duration
	// DownscaleWindow is the stabilisation of an HPA that sets none, in whole seconds.
	DownscaleWindow time.Duration
	// DropsTolerance is a cluster without the gate HPAConfigurableTolerance.
	DropsTolerance bool
}

func (c Cluster) hpa(least, most int32, behavior *autoscalingv2.HorizontalPodAutoscalerBehavior) HPA {
	h := HPA{Min: least, Max: most}
	h.Up, h.Down = RulesOf(behavior)
	if c.DropsTolerance {
		h.Up.Tolerance, h.Down.Tolerance = DefaultTolerance, DefaultTolerance
	}
	if h.Down.Window == nil && c.DownscaleWindow > 0 {
		h.Down.Window = new(CountOf(c.DownscaleWindow.Seconds()))
	}
	return h
}

const never = time.Duration(math.MaxInt64)

// Loop is KEDA and the HPA at work on one target. It is not safe for concurrent use.
type Loop struct {
	// LoseRace makes KEDA take every failing poll for an inactive one, while the target is above
	// zero. KEDA 2.20 and 2.21 do so when a failing request of the HPA closes the scalers during the poll.
	LoseRace bool

	cluster                 Cluster
	world                   World
	now, nextPoll, nextSync time.Duration

	object   ScaledObject
	formula  *formula
	triggers []triggerState
	// coolUntil is lastActiveTime plus the cooldown, or the end of the initial cooldown.
	coolUntil time.Duration
	paused    bool
	// pinned is the count of paused-replicas, until KEDA has written it.
	pinned *int32

	hpa  HPA
	past history
	// sources has the index of the trigger behind each of hpa.Metrics.
	sources []int
	plain   []plainMetric
}

func newLoop(cluster Cluster, world World) *Loop {
	if cluster.SyncPeriod <= 0 {
		cluster.SyncPeriod = DefaultSyncPeriod
	}
	return &Loop{cluster: cluster, world: world, nextSync: cmp.Or(max(cluster.FirstSync, 0), cluster.SyncPeriod)}
}

// New returns the loop of a ScaledObject that is created at time 0, or the reason why KEDA would refuse it.
func New(o ScaledObject, cluster Cluster, world World) (*Loop, error) {
	err := o.check()
	l := newLoop(cluster, world)
	if err == nil && o.HasFormula() {
		l.formula, err = compileFormula(&o)
	}
	if err != nil {
		return nil, err
	}
	l.object, l.triggers, l.coolUntil = o, make([]triggerState, len(o.Triggers)), seconds(o.InitialCooldownPeriod)
	l.Annotate(o.Annotations)
	return l, nil
}

// Now returns the virtual time.
func (l *Loop) Now() time.Duration { return l.now }

// Next returns the time of the next poll or sync.
func (l *Loop) Next() time.Duration { return min(l.nextPoll, l.nextSync) }

// Step goes to the next poll or sync, and makes it. When both are due, the poll is first.
func (l *Loop) Step() Decision {
	if l.now = l.Next(); l.now == l.nextPoll {
		l.nextPoll += l.object.Polling()
		return l.apply(l.poll())
	}
	l.nextSync += l.cluster.SyncPeriod
	return l.apply(l.sync())
}

// RunUntil makes every poll and sync up to and including that time, and stops the clock there.
func (l *Loop) RunUntil(end time.Duration) {
	for l.Next() <= end {
		l.Step()
	}
	l.now = max(l.now, end)
}

// Push is a scaler's push of true, now. KEDA ignores a push of false, and asks no trigger or formula.
func (l *Loop) Push() Decision {
	d := l.unchanged(l.world.Counts(l.now).Spec)
	if l.paused || l.plain != nil {
		return d
	}
	return l.apply(l.react(d, Activity{Active: true}))
}

// Annotate replaces the ScaledObject's annotations, now.
func (l *Loop) Annotate(annotations keda.Annotations) {
	if l.plain != nil {
		return
	}
	l.object.Annotations = annotations
	l.hpa = l.object.HPA(l.cluster)
	wasPaused := l.paused
	pause, pinned := l.object.Pause()
	if l.paused, l.pinned = pause != "", pinned; l.paused || wasPaused {
		// KEDA acts at once. It deletes the HPA for a pause, so the next one has no history.
		l.nextPoll, l.past = l.now, history{}
	}
}

// unchanged is the decision of a paused loop, from which every other one starts.
func (l *Loop) unchanged(current int32) Decision {
	return Decision{At: l.now, From: current, To: current, Asked: current, Trigger: -1, Reason: Paused}
}

func (l *Loop) apply(d Decision) Decision {
	if d.To != d.From {
		l.world.Scale(d)
	}
	return d
}

func (l *Loop) poll() Decision {
	c := l.world.Counts(l.now)
	d := l.unchanged(c.Spec)
	if l.paused {
		if l.pinned != nil {
			d.To, l.pinned = *l.pinned, nil
		}
		return d
	}
	l.clearMetrics()
	found := l.readTriggers(c, true)
	d.Failing, d.Fallback = found.Failing || found.fallback, found.fallback
	if found.Failing && l.LoseRace && c.Spec > 0 {
		// The poll never reached the scalers, so its failures do not count towards the fallback.
		for i := range l.triggers {
			l.triggers[i].failures = max(l.triggers[i].failures-1, 0)
		}
		found.Activity = Activity{}
	}
	return l.react(d, found.Activity)
}

// react adds the cooldown to KEDA's rules.
func (l *Loop) react(d Decision, a Activity) Decision {
	d.To, d.Reason = l.object.React(d.From, a)
	switch {
	case d.Reason == Active || d.Reason == Activated:
		l.coolUntil = l.now.Truncate(time.Second) + l.object.Cooldown() // lastActiveTime has whole seconds.
	case d.Reason == Deactivated && l.now < l.coolUntil:
		d.To, d.Reason = d.From, CoolingDown
	}
	return d
}

func (l *Loop) sync() Decision {
	c, h := l.world.Counts(l.now), &l.hpa
	d := l.unchanged(c.Spec)
	d.ByHPA = true
	if !l.paused && l.past.recommendations == nil {
		// A new HPA starts its windows from the count that it finds.
		l.past.recommendations = []record{{l.now, c.Spec}}
	}
	switch {
	case l.paused:
	case c.Spec == 0:
		d.Reason = Inactive
	case c.Spec != h.Bound(c.Spec):
		if d.To, d.Reason = h.Bound(c.Spec), AtMinimum; d.To < d.From {
			d.Reason = AtMaximum
		}
		l.past.scaled(h, l.now, d.From, d.To)
	default:
		d.Failing, d.Fallback = l.readMetrics(c)
		p := h.Propose(c)
		if d.Asked = p.Count; p.Winner >= 0 {
			d.Trigger = l.sources[p.Winner]
		}
		d.To, d.Reason = h.follow(&l.past, l.now, c.Spec, p)
	}
	return d
}

// readMetrics fills in the HPA's metrics for a sync.
func (l *Loop) readMetrics(c Counts) (failing, fallback bool) {
	l.clearMetrics()
	for i, metric := range l.plain {
		l.addMetric(i, metric.with(l.world.Read(l.now, i)))
	}
	if l.plain == nil {
		fallback = l.readTriggers(c, false).fallback
	}
	for i := range l.hpa.Metrics {
		m := &l.hpa.Metrics[i]
		// No HPA can have a target of 0, and one that finds no pod at all cannot count the ready ones.
		m.Failed = m.Failed || m.Target <= 0 || m.PerReadyPod && c.Status == 0 && c.ReadyPods == 0
		failing = failing || m.Failed
	}
	return failing || fallback, fallback
}

func (l *Loop) clearMetrics() { l.hpa.Metrics, l.sources = l.hpa.Metrics[:0], l.sources[:0] }

func (l *Loop) addMetric(trigger int, m Metric) {
	l.hpa.Metrics, l.sources = append(l.hpa.Metrics, m), append(l.sources, trigger)
}
