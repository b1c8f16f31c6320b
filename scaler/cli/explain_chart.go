package cli

import (
	"strings"

	pb "github.com/farscale/farscale/proto/farscale/v1"
	"github.com/farscale/farscale/scaler/internal/render"
	"github.com/farscale/farscale/scaler/source"
)

// chart draws the steps of a rule that are nearest to the cluster's size.
func (s explainScreen) chart(c *pb.Chart) []string {
	var bars []render.Bar
	reached, size := 0, c.GetHere().GetSize()
	for i, point := range c.GetPoints() {
		if point.GetSize() <= size {
			reached = i
		}
		replicas := point.GetReplicas()
		bars = append(bars, render.Bar{Label: "from " + sizeIn(point.GetSize(), c.GetUnit()), Value: replicas, Text: source.Number(replicas)})
	}
	return s.Chart(bars, reached, "this cluster: "+sizeIn(size, c.GetUnit()))
}

func sizeIn(size float64, unit string) string {
	if size == 1 {
		unit = strings.TrimSuffix(unit, "s")
	}
	return source.Number(size) + " " + unit
}
