package render

import (
	"strconv"
	"strings"
	"testing"
)

func TestColourLeavesTheLayoutAlone(t *testing.T) {
	rows := func(s *Screen) string {
		return strings.Join(Columns([][]string{{s.Paint(Red, "a"), "b"}, {"long", s.Paint(Bold, "c")}}), "\n")
	}
	plain, painted := rows(&Screen{}), rows(&Screen{coloured: true})
	if plain != "a     b\nlong  c" || painted == plain || styleCode.ReplaceAllString(painted, "") != plain {
		t.Errorf("%q and %q", plain, painted)
	}
}

func TestScreen(t *testing.T) {
	var bars []Bar
	for i, value := range []int{99, 0, 10, 20, 30, 40} {
		bars = append(bars, Bar{Label: strconv.Itoa(i), Value: float64(value), Text: strconv.Itoa(value)})
	}
	var out strings.Builder
	s := &Screen{out: &out, width: 24}
	s.Field("list", s.WrapList("one two three four", "five")...)
	s.Field("text", s.Wrap("one two three")...)
	s.Field("empty", s.Chart(nil, 0, "here")...)
	s.Field("chart", s.Chart(bars, 4, "here")...)
	s.Divider()
	s.Table([][]string{{"NAME", "AGE"}, {"a", ""}})
	const want = `  list      one two
              three four
            five
  text      one two
            three
  chart     1  0
            2  ░░░░░ 10
            3  ░░░░░░░░░░ 20
            4  ███████████████ 30       ◀ here
            5  ░░░░░░░░░░░░░░░░░░░░ 40
────────────────────────
NAME   AGE
a
`
	if err := s.Flush(); err != nil || out.String() != want {
		t.Errorf("got (%v)\n%s", err, &out)
	}
}
