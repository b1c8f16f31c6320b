package workload

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// world is a workload under an HPA with no tolerance, which is the harshest.
// One tick is one sync. Usage is in percent of a pod's request.
type world struct {
	random  *rand.Rand
	target  float64
	total   float64 // CPU to share, or memory beyond base.
	base    float64 // Memory that every pod has.
	memory  bool
	start   int // Ticks until a pod is Ready.
	warmup  int // Ticks for which a Ready pod spikes, and is not measured.
	missing float64
	window  int // The HPA's scale-down stabilisation, in ticks.

	ages, recommended []int
	desired, surge    int
}

func (w *world) tick() {
	for len(w.ages) < w.desired+w.surge {
		w.ages = append(w.ages, 0)
	}
	w.ages = w.ages[:w.desired+w.surge] // The youngest go first.
	ready := 0
	for i := range w.ages {
		if w.ages[i]++; w.ages[i] > w.start {
			ready++
		}
	}

	l := load{desired: w.desired, target: w.target, resident: w.memory, band: memoryBand}
	for _, age := range w.ages {
		if age > w.start+w.warmup && w.random.Float64() >= w.missing {
			l.measured++
			l.perPod = w.base + w.total/float64(ready)
		}
	}
	w.recommended = append(w.recommended, max(1, int(math.Ceil(math.Round(l.estimate()*1000)/(w.target*1000)))))
	w.desired = slices.Max(w.recommended[max(0, len(w.recommended)-w.window):])
}

func newWorld(seed uint64, memory bool) *world {
	random := rand.New(rand.NewPCG(seed, 0))
	w := &world{
		random: random, memory: memory, target: float64(30 + random.IntN(60)), total: 10 + random.Float64()*3000,
		start: random.IntN(20), warmup: random.IntN(8), window: 1 + random.IntN(20), desired: 1 + random.IntN(60),
	}
	if memory {
		w.base = w.target * random.Float64() * 0.7
	}
	for range w.desired {
		w.ages = append(w.ages, 1000)
	}
	w.recommended = []int{w.desired}
	return w
}

// run lives through surges and missing samples, and then through calm. It
// returns the counts of each period.
func (w *world) run() (troubled, calm []int) {
	for range 300 {
		if w.random.IntN(25) == 0 {
			w.surge, w.missing = w.random.IntN(w.desired+1), w.random.Float64()*w.random.Float64()
		}
		w.tick()
		troubled = append(troubled, w.desired)
	}
	w.surge, w.missing = 0, 0
	for range 700 {
		w.tick()
		calm = append(calm, w.desired)
	}
	return troubled, calm
}

func TestCPUSettlesAndNeverRunsAway(t *testing.T) {
	for seed := range uint64(300) {
		w := newWorld(seed, false)
		need := int(math.Ceil(w.total / w.target))
		ceiling := max(w.desired, need)
		troubled, calm := w.run()
		if peak := slices.Max(append(troubled, calm...)); peak > ceiling {
			t.Errorf("seed %d: rose to %d, though the load needs %d", seed, peak, need)
		}
		if last := calm[len(calm)-100:]; slices.Min(last) != need || slices.Max(last) != need {
			t.Errorf("seed %d: ended between %d and %d, want %d", seed, slices.Min(last), slices.Max(last), need)
		}
	}
}

func TestMemorySettlesAndNeverRunsAway(t *testing.T) {
	for seed := range uint64(300) {
		w := newWorld(seed, true)
		ceiling := max(w.desired, int(math.Ceil(w.total/(w.target-w.base))))
		troubled, calm := w.run()
		if peak := slices.Max(append(troubled, calm...)); peak > ceiling {
			t.Errorf("seed %d: rose to %d, past the %d at which memory is on target", seed, peak, ceiling)
		}
		if last := calm[len(calm)-100:]; slices.Min(last) != slices.Max(last) {
			t.Errorf("seed %d: still moves between %d and %d", seed, slices.Min(last), slices.Max(last))
		}
		if perPod := w.base + w.total/float64(w.desired); perPod > w.target*(1+memoryBand) {
			t.Errorf("seed %d: settled at %.0f%% a pod, for a target of %.0f%%", seed, perPod, w.target)
		}
	}
}

func FuzzFormula(f *testing.F) {
	f.Add(uint32(90000), uint16(2), uint16(2), uint16(60), false)
	f.Add(uint32(43000), uint16(20), uint16(10), uint16(70), true)
	f.Fuzz(func(t *testing.T, milliPerPod uint32, measured, desired, target uint16, resident bool) {
		l := load{perPod: float64(milliPerPod) / 1000, measured: int(measured), desired: int(desired), target: float64(target) + 1, resident: resident, band: memoryBand}
		value, held := l.estimate(), l.target*float64(l.desired)
		switch {
		case value < l.demand():
			t.Errorf("%+v: %v hides measured demand", l, value)
		case value > max(l.demand(), held):
			t.Errorf("%+v: silent replicas add to the count: %v", l, value)
		case l.measured == 0 && value != held:
			t.Errorf("%+v: with nothing measured, %v does not hold the count", l, value)
		}
	})
}
