package render

import (
	"math"
	"strings"
)

const (
	maxBars        = 5
	maxBarLength   = 20
	maxLengthOfOne = 2
)

// Bar is one row of a chart. Text is its Value, as it is to be printed.
type Bar struct {
	Label string
	Value float64
	Text  string
}

// Chart returns lines that draw the few bars nearest to bars[marked]. That bar is highlighted, and has the note.
func (s *Screen) Chart(bars []Bar, marked int, note string) []string {
	first := max(0, min(marked-maxBars/2, len(bars)-maxBars))
	shown := bars[first:min(first+maxBars, len(bars))]
	largest := 1.0
	for _, bar := range shown {
		largest = max(largest, bar.Value)
	}

	var rows [][]string
	for i, bar := range shown {
		length := int(math.Ceil(max(0, bar.Value) * min(maxLengthOfOne, maxBarLength/largest)))
		blocks, mark := s.Paint(Faint, strings.Repeat("░", length)), ""
		if first+i == marked {
			blocks, mark = s.Paint(Cyan, strings.Repeat("█", length)), s.Paint(Cyan, "◀ "+note)
		}
		rows = append(rows, []string{bar.Label, strings.TrimSpace(blocks + " " + bar.Text), mark})
	}
	return Columns(rows)
}
