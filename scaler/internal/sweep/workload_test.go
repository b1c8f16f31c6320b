package sweep

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
)

// pod is a simulated pod. Its times count from the start of the scenario.
type pod struct {
	name string
	// slot is the place of a StatefulSet's pod, which its replacement takes over.
	slot    int
	updated bool
	// luck decides whether a failure or a loss hits the pod.
	luck float64

	pending, ready, wasReady, deleted bool
	started, readyChanged             time.Duration
}

// watcher hears of each change of a pod.
type watcher interface{ podChanged(w *workload, p *pod) }

// workload plays a workload's controller, the scheduler and the kubelets.
type workload struct {
	*scenario
	name           string
	kind           kind
	podsPerReplica int
	replicas       int32
	// pods are in the order of their creation.
	pods []*pod

	watcher watcher
	random  *rand.Rand
	now     time.Duration
	made    int
	// room is how many pods fit during the trouble.
	room int
	// changed is when a pod last came, went or changed its state.
	changed time.Duration
}

// newWorkload returns a workload whose pods have long been Ready.
func newWorkload(s *scenario, name string, kind kind, podsPerReplica int, replicas int32, watcher watcher) *workload {
	w := &workload{
		scenario: s, name: name, kind: kind, podsPerReplica: podsPerReplica, replicas: replicas,
		watcher: watcher, random: rand.New(rand.NewPCG(s.Seed, uint64(len(name)))),
	}
	w.room = max(1, int(float64(w.desired())*(1-s.Share/2)))
	for slot := range w.desired() {
		p := w.newPod(slot, false)
		p.ready, p.wasReady, p.started, p.readyChanged = true, true, -2*time.Hour, -time.Hour
		w.note(p)
	}
	return w
}

func (w *workload) desired() int { return int(w.replicas) * w.podsPerReplica }

func (w *workload) hasSlots() bool { return w.kind == statefulSet || w.kind == sharded }

// status returns status.replicas.
func (w *workload) status() int32 {
	return int32((len(w.pods) + w.podsPerReplica - 1) / w.podsPerReplica)
}

func (w *workload) count(matches func(*pod) bool) (count int) {
	for _, p := range w.pods {
		if matches(p) {
			count++
		}
	}
	return count
}

func isReady(p *pod) bool   { return p.ready }
func isUpdated(p *pod) bool { return p.updated }
func isOld(p *pod) bool     { return !p.updated }

func (w *workload) serves(p *pod) bool {
	return p.ready && (w.Release != idleCanary || !p.updated)
}

func (w *workload) suffers(f failure) bool { return w.Failure == f && w.troubled(w.now) }

// advance moves the pods on by one tick.
func (w *workload) advance(now time.Duration) {
	w.now = now
	placed := w.count(func(p *pod) bool { return !p.pending })
	for _, p := range w.pods {
		// At most half of the pods crash, and they are not those whose samples are lost.
		crashes := w.suffers(crashing) && p.luck > 1-w.Share/2
		switch {
		case p.pending && (!w.suffers(stuckPending) || placed < w.room):
			p.pending, p.started, p.readyChanged = false, now, now
			placed++
		case p.ready && crashes:
			p.ready, p.readyChanged = false, now
		case !p.ready && !p.pending && !crashes && now-p.started >= w.Startup:
			p.ready, p.wasReady, p.readyChanged = true, true, now
		default:
			continue
		}
		w.note(p)
	}
	w.reconcile()
	if w.hasSlots() {
		w.reconcileSlots()
	}
}

// reconcile acts at once on a new count. A StatefulSet does not, so its status.replicas trails.
func (w *workload) reconcile() {
	desired := w.desired()
	surge := int(math.Ceil(w.Surge * float64(desired)))
	switch {
	case w.hasSlots():
	case w.Release == rollingUpdate && w.now >= troubleBegins:
		surge = w.batch(surge)
		// With maxUnavailable 0, an old pod goes only once a new one is Ready.
		readyAndUpdated := w.count(func(p *pod) bool { return p.ready && p.updated })
		old := min(w.count(isOld), max(0, desired-readyAndUpdated))
		w.resize(false, old)
		w.resize(true, min(desired, desired+surge-old))
	case w.Release != "" && w.troubled(w.now):
		w.resize(false, desired)
		w.resize(true, surge)
	default:
		w.resize(true, 0)
		w.resize(false, desired)
	}
}

// batch hurries a slow update once the trouble is over, or it could take a day.
func (w *workload) batch(pods int) int {
	if w.now >= troubleBegins+w.TroubleLasts {
		return max(pods, w.desired())
	}
	return pods
}

// resize scales one revision. Like a ReplicaSet, it deletes the unready pods first, and then the youngest.
func (w *workload) resize(updated bool, size int) {
	excess := w.count(func(p *pod) bool { return p.updated == updated }) - size
	for ; excess < 0 && w.create(0, updated); excess++ {
	}
	for _, ready := range []bool{false, true} {
		for i := len(w.pods) - 1; i >= 0 && excess > 0; i-- {
			if p := w.pods[i]; p.updated == updated && p.ready == ready {
				w.delete(p)
				excess--
			}
		}
	}
}

// reconcileSlots adds, removes or replaces a few pods at each tick. It has no surge.
func (w *workload) reconcileSlots() {
	step := w.podsPerReplica * (1 + max(int(w.replicas), int(w.status()))/8)
	updating := w.Release == rollingUpdate && w.now >= troubleBegins
	size := min(max(w.desired(), len(w.pods)-step), len(w.pods)+step)
	for _, p := range slices.Clone(w.pods) {
		if p.slot >= size {
			w.delete(p)
		}
	}
	for len(w.pods) < size && w.create(len(w.pods), updating) {
	}
	if !updating || w.count(isReady) < len(w.pods) || w.suffers(overQuota) {
		return
	}
	replace := w.batch(int(math.Ceil(min(w.Surge, 0.25) * float64(size))))
	for _, p := range slices.Clone(w.pods) {
		if !p.updated && replace > 0 {
			w.delete(p)
			w.create(p.slot, true)
			replace--
		}
	}
}

func (w *workload) create(slot int, updated bool) bool {
	full := len(w.pods) >= w.room
	if full && w.suffers(overQuota) {
		return false
	}
	p := w.newPod(slot, updated)
	p.pending, p.started, p.readyChanged = full && w.suffers(stuckPending), w.now, w.now
	w.note(p)
	return true
}

func (w *workload) newPod(slot int, updated bool) *pod {
	w.made++
	p := &pod{name: w.name + "-" + strconv.Itoa(w.made), slot: slot, updated: updated, luck: w.random.Float64()}
	w.pods = append(w.pods, p)
	return p
}

func (w *workload) delete(p *pod) {
	at := slices.Index(w.pods, p)
	w.pods, p.deleted = slices.Delete(w.pods, at, at+1), true
	w.note(p)
}

func (w *workload) note(p *pod) {
	w.changed = w.now
	w.watcher.podChanged(w, p)
}

// atRest reports that the workload has just its desired pods, and that all are Ready.
func (w *workload) atRest() bool {
	updated := w.count(isUpdated)
	return len(w.pods) == w.desired() && w.count(isReady) == len(w.pods) && (updated == 0 || updated == len(w.pods))
}
