package histogram

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// Two pods' requests go into different buckets. The quantile of the sum lies
// within the coarser buckets around the true one.
func TestQuantileOfASum(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var sum Histogram
		var all []float64
		for _, step := range []float64{0.5, []float64{0.5, 0.25}[random.IntN(2)]} {
			h := Histogram{{Bound: math.Inf(1)}}
			for bound := 4.0; bound > 0; bound -= step {
				h = append(h, Bucket{Bound: bound})
			}
			for range 1 + random.IntN(30) {
				seconds := 4 * random.Float64()
				all = append(all, seconds)
				for i := range h {
					if seconds <= h[i].Bound {
						h[i].Requests++
					}
				}
			}
			sum = sum.Plus(h.Sorted())
		}
		slices.Sort(all)
		q := 0.01 + 0.98*random.Float64()
		top := math.Ceil(2*all[int(math.Ceil(q*float64(len(all))))-1]) / 2
		if got, capped := sum.Quantile(q); capped || got > top || got < top-0.5 {
			t.Fatalf("quantile %v of %v is %v, want from %v to %v", q, all, got, top-0.5, top)
		}
	}
}

func TestQuantileLiesInTheBinOfItsRank(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		bins, samples := map[float64]float64{}, make([]float64, 1+random.IntN(50))
		for bound := 10.0; bound <= 100; bound += 10 {
			bins[bound] = 0
		}
		for i := range samples {
			samples[i] = float64(10 * (1 + random.IntN(10)))
			bins[samples[i]]++
		}
		slices.Sort(samples)
		q := 1 - random.Float64()
		bound := samples[int(math.Ceil(q*float64(len(samples))))-1]
		if got, capped := FromBins(bins).Quantile(q); capped || got < bound-10 || got > bound {
			t.Fatalf("quantile %v of %v is %v", q, samples, got)
		}
	}
}
