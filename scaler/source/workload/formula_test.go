package workload

import (
	"math"
	"testing"
)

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
		case math.Abs(value-l.notServing()-l.demand()) > 1e-9*value:
			t.Errorf("%+v: without the pods that are not Ready, %v is not the demand", l, value-l.notServing())
		case l.measured == 0 && value != held:
			t.Errorf("%+v: with nothing measured, %v does not hold the count", l, value)
		}
	})
}
