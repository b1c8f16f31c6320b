package clustersize

import (
	"math"
	"testing"

	"github.com/farscale/farscale/scaler/internal/cpa"
	"github.com/farscale/farscale/scaler/source"
)

func FuzzRule(f *testing.F) {
	f.Add(true, coreDNSLadder, uint16(3), uint32(6000))
	f.Add(false, "coresPerReplica: 0.5\nmax: 9\npreventSinglePointFailure: true", uint16(2), uint32(7910))
	f.Add(true, "nodesToReplicas: &a [[1, 2]]\ncoresToReplicas: *a", uint16(0), uint32(0))
	f.Fuzz(func(t *testing.T, isLadder bool, text string, nodes uint16, milliCores uint32) {
		r, err := cpa.ParseRule(map[bool]string{true: cpa.LadderKey, false: cpa.LinearKey}[isLadder], text)
		if err != nil {
			return
		}
		s := size{nodes: int(nodes), milliCores: int64(milliCores)}
		if replicas := r.Replicas(float64(s.nodes), s.wholeCores()); replicas != math.Trunc(replicas) || replicas < 0 || (!isLadder && replicas < 1) {
			t.Errorf("%q gives %v replicas", text, replicas)
		}
		var evidence source.Evidence
		if explainRule(r, s, &evidence); len(evidence.Chart.Points) == 0 {
			t.Errorf("%q has no chart", text)
		}
	})
}
