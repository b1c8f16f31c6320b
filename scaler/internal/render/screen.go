// Package render lays out text, tables and charts for a terminal.
// It does not escape anything, so callers must pass only printable text.
package render

import (
	"bytes"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

const minWidth, maxWidth = 60, 100

// LabelWidth is the width of the column in which Field prints its label.
const LabelWidth = 12

// Style is a terminal's code for a colour or a weight.
type Style string

// The styles that Paint can apply.
const (
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "1;31"
	Green  Style = "32"
	Yellow Style = "1;33"
	Cyan   Style = "36"
)

// Screen collects lines of text, and writes them on Flush.
type Screen struct {
	out      io.Writer
	text     bytes.Buffer
	width    int
	coloured bool
}

// NewScreen returns a Screen for out. Only a terminal gets colours, and its own width.
func NewScreen(out io.Writer) *Screen {
	s := &Screen{out: out, width: maxWidth}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		s.coloured = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			s.width = min(max(width, minWidth), maxWidth)
		}
	}
	return s
}

// Flush writes the lines collected so far.
func (s *Screen) Flush() error {
	_, err := s.text.WriteTo(s.out)
	return err
}

// Paint returns text in a style, or unchanged if the screen has no colours.
func (s *Screen) Paint(style Style, text string) string {
	if !s.coloured || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// Line prints one line, without trailing spaces.
func (s *Screen) Line(text string) { s.text.WriteString(strings.TrimRight(text, " ") + "\n") }

// Divider prints a line across the screen.
func (s *Screen) Divider() { s.Line(s.Paint(Faint, strings.Repeat("─", s.width))) }

// Field prints lines beside a label. With no lines, it prints nothing.
func (s *Screen) Field(label string, lines ...string) {
	for _, line := range lines {
		s.Line("  " + padRight(s.Paint(Faint, label), LabelWidth-2) + line)
		label = ""
	}
}

// FieldWidth is the room beside a label.
func (s *Screen) FieldWidth() int { return s.width - LabelWidth }

// Wrap breaks text into lines that fit beside a label.
func (s *Screen) Wrap(text string) []string { return wrap(text, s.FieldWidth(), "") }

// WrapList wraps each item, and indents its later lines so that the items can be told apart.
func (s *Screen) WrapList(items ...string) []string {
	var lines []string
	for _, item := range items {
		lines = append(lines, wrap(item, s.FieldWidth(), "  ")...)
	}
	return lines
}

func wrap(text string, width int, indent string) []string {
	var lines []string
	line := ""
	for word := range strings.FieldsSeq(text) {
		switch {
		case line == "":
			line = word
		case visibleWidth(line)+1+visibleWidth(word) > width:
			lines, line = append(lines, line), indent+word
		default:
			line += " " + word
		}
	}
	return append(lines, line)
}
