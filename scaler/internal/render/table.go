package render

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// Table prints rows in columns, spaced as kubectl spaces them.
func (s *Screen) Table(rows [][]string) {
	for _, line := range align(rows, 3) {
		s.Line(line)
	}
}

// Columns returns rows as aligned lines, for a Field. Every row needs at least one cell.
func Columns(rows [][]string) []string { return align(rows, 2) }

// align does not use text/tabwriter, which counts colour codes as part of a cell's width.
func align(rows [][]string, gap int) []string {
	var widths []int
	for _, row := range rows {
		for i, cell := range row[:len(row)-1] {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], visibleWidth(cell))
		}
	}
	lines := make([]string, len(rows))
	for r, row := range rows {
		for i, cell := range row[:len(row)-1] {
			lines[r] += padRight(cell, widths[i]+gap)
		}
		lines[r] += row[len(row)-1]
	}
	return lines
}

var styleCode = regexp.MustCompile("\x1b\\[[0-9;]*m")

func visibleWidth(text string) int {
	return utf8.RuneCountInString(styleCode.ReplaceAllString(text, ""))
}

func padRight(text string, width int) string {
	return text + strings.Repeat(" ", max(0, width-visibleWidth(text)))
}
