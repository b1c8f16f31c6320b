package fault

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// MaxLineBytes leaves room for KEDA's own prefix in a 1,024-byte event.
	MaxLineBytes = 900

	maxQuotedBytes = 100
	maxListed      = 8
	ellipsis       = "..."
)

// Line returns err's message as users read it in an event: one line of
// printable text, of at most MaxLineBytes.
func Line(err error) string {
	return Clip(strings.TrimSpace(Printable(err.Error())), MaxLineBytes)
}

// Printable replaces line breaks and other unprintable characters with spaces,
// so that the text cannot control a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}

// ShellQuote quotes text as one argument of a command that a message suggests.
func ShellQuote(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Quote quotes a user's text for a message. It shortens the text, so that Line does not cut
// off the advice that follows.
func Quote(text string) string {
	return strconv.Quote(Clip(text, maxQuotedBytes))
}

// List joins the first few items, and counts the rest.
func List(items []string) string {
	if len(items) <= maxListed {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:maxListed], ", "), len(items)-maxListed)
}

// Clip shortens text to at most limit bytes, between two characters.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	end := max(0, limit-len(ellipsis))
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + ellipsis
}
