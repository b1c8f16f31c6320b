package promql

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// The size of a regular expression stands for the time and memory that compiling it takes.
// Its unit is one compiled instruction, which is about one character of a plain pattern.
const (
	// Go looks up the other case of each character in a class, one by one, up to this
	// one. It does so to parse (?i), and to print any class, as Prometheus does.
	lastCasedRune  = 0x1e943
	lookUpsPerUnit = 128
	// A class such as \pL is a table of hundreds of ranges.
	unicodeClassSize = 100
	boundsPerUnit    = 16
	// Prometheus may copy a sequence's text once for each of its parts.
	partsPerCopy = 4
)

var ignoresCase = regexp.MustCompile(`\(\?[a-zA-Z-]*i`)

// regexpSize measures a pattern without compiling it. Past limit, it may stop counting.
func regexpSize(pattern string, limit float64) float64 {
	size := parsingSize(pattern)
	if size > limit {
		return size
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl|syntax.DotNL)
	if err != nil {
		return size + float64(len(pattern)) // Whoever compiles it stops at the same error.
	}
	compiled, once := compilingSize(parsed)
	return size + compiled + once
}

// parsingSize bounds from its text what it costs only to parse a pattern.
func parsingSize(pattern string) float64 {
	size := float64(unicodeClassSize * (strings.Count(pattern, `\p`) + strings.Count(pattern, `\P`)))
	if !ignoresCase.MatchString(pattern) {
		return size
	}
	// Any hyphen may be in a range, which is no wider than its last character.
	for _, rest := range strings.Split(pattern, "-")[1:] {
		last, _ := utf8.DecodeRuneInString(rest)
		switch {
		case strings.HasPrefix(rest, `\x{`):
			last = lastCasedRune
		case rest == "":
			last = 0
		}
		size += float64(min(last, lastCasedRune)) / lookUpsPerUnit
	}
	return size
}

// compilingSize returns the part of a pattern's size that a repeat multiplies, and the part that it does not.
func compilingSize(re *syntax.Regexp) (compiled, once float64) {
	for _, sub := range re.Sub {
		subCompiled, subOnce := compilingSize(sub)
		compiled, once = compiled+subCompiled, once+subOnce
	}
	switch re.Op { //nolint:exhaustive // Each of the others is one instruction.
	case syntax.OpLiteral:
		return float64(len(re.Rune)), 0
	case syntax.OpCharClass:
		for i := 0; i < len(re.Rune); i += 2 {
			once += float64(max(0, min(re.Rune[i+1], lastCasedRune)-re.Rune[i])) / lookUpsPerUnit
		}
		return 1 + float64(len(re.Rune))/boundsPerUnit, once
	case syntax.OpRepeat:
		return (compiled + 1) * float64(max(re.Min, re.Max, 1)), once
	case syntax.OpConcat:
		return compiled, once + compiled*float64(len(re.Sub))/partsPerCopy
	}
	return compiled + float64(max(1, len(re.Sub))), once
}
