// Package labeltemplate matches a label's value against a template such as {namespace}_{service}_{port}.
//
// It never takes a value apart, because names can hold the separators. It only tells
// whether a value fits the names of a given object.
package labeltemplate

import (
	"errors"
	"iter"
	"slices"
	"strings"
)

// Field is a placeholder.
type Field int

// The fields up to Service are known from a route alone, and so can be part of a Key.
const (
	Namespace Field = iota
	Name
	Kind
	Service
	Port
	PortName
	Rule
	anyText
	literal
)

const (
	letters = "abcdefghijklmnopqrstuvwxyz"
	digits  = "0123456789"
)

var (
	fieldNames = []string{"namespace", "name", "kind", "service", "port", "portname", "rule"}
	// alphabets say what a field can hold.
	alphabets = Values{letters + digits + "-", letters + digits + "-.", letters, letters + digits + "-", digits, letters + digits + "-", digits}
)

// Values fill a template, in lower case. An empty one stands for any that its field can hold.
type Values [anyText]string

// MaxValue is the length of the longest value that can match. It bounds the work for one series.
const MaxValue = 1024

// Template is a parsed template. It ignores letter case.
type Template []piece

type piece struct {
	field Field
	text  string
}

// Parse reads a template. Its errors do not repeat the text.
func Parse(text string) (Template, error) {
	var t Template
	for text = strings.ToLower(text); text != ""; {
		switch at := strings.IndexAny(text+"*", "{}*"); {
		case at > 0:
			t, text = append(t, piece{literal, text[:at]}), text[at:]
		case text[0] == '*':
			t, text = append(t, piece{field: anyText}), strings.TrimLeft(text, "*")
		default:
			name, rest, closed := strings.Cut(text[1:], "}")
			field := slices.Index(fieldNames, strings.TrimSpace(name))
			if text[0] == '}' || !closed || field < 0 {
				return nil, errors.New("has a brace that is not part of {namespace}, {name}, {kind}, {service}, {port}, {portName} or {rule}: correct it")
			}
			t, text = append(t, piece{field: Field(field)}), rest
		}
	}
	return t, nil
}

// Has reports whether the template uses a field.
func (t Template) Has(field Field) bool {
	return slices.ContainsFunc(t, func(p piece) bool { return p.field == field })
}

// Matches reports whether the whole of a value fits.
func (t Template) Matches(value string, values *Values) bool {
	if len(value) > MaxValue {
		return false
	}
	value = strings.ToLower(value)
	// reached marks the lengths of the value's prefixes that the pieces so far can match.
	reached, next := make([]bool, len(value)+1), make([]bool, len(value)+1)
	reached[0] = true
	for _, p := range t {
		clear(next)
		text := p.in(values)
		for i := range reached {
			switch {
			case p.field == anyText:
				next[i] = reached[i] || (i > 0 && next[i-1])
			case text == "":
				next[i] = i > 0 && (reached[i-1] || next[i-1]) && strings.IndexByte(alphabets[p.field], value[i-1]) >= 0
			case reached[i] && strings.HasPrefix(value[i:], text):
				next[i+len(text)] = true
			}
		}
		reached, next = next, reached
	}
	return reached[len(value)]
}

func (p piece) in(values *Values) string {
	if p.field >= anyText {
		return p.text
	}
	return values[p.field]
}

// Fill writes the template out, with quote applied to each known text, and .* in place of the rest.
func (t Template) Fill(values *Values, quote func(string) string) string {
	var filled strings.Builder
	for _, p := range t {
		if text := p.in(values); text != "" {
			filled.WriteString(quote(text))
		} else {
			filled.WriteString(".*")
		}
	}
	return filled.String()
}

// Exact reports whether the Key is the whole value.
func (t Template) Exact() bool {
	from, to := t.key()
	return to-from == len(t)
}

// key returns the stretch of pieces that a route alone decides, and that has the most fields.
func (t Template) key() (from, to int) {
	best, start, fields := -1, 0, 0
	for i, p := range t {
		switch {
		case p.field <= Service:
			fields++
		case p.field != literal:
			start, fields = i+1, 0
		}
		if fields > best || (fields == best && start == from) {
			best, from, to = fields, start, i+1
		}
	}
	return from, to
}

// Key returns a text to index an object by. It is among the Keys of every value that matches the object.
func (t Template) Key(values *Values) string {
	from, to := t.key()
	return t[from:to].Fill(values, func(text string) string { return text })
}

// Keys returns the parts of a value that can be the Key of an object that matches it.
func (t Template) Keys(value string) iter.Seq[string] {
	from, to := t.key()
	return func(yield func(string) bool) {
		if from == to {
			yield("")
			return
		}
		if len(value) > MaxValue {
			return
		}
		value := strings.ToLower(value)
		for start := range value {
			if !strings.HasPrefix(value[start:], t[from].text) || (from == 0 && start > 0) {
				continue
			}
			for end := start + 1; end <= len(value); end++ {
				if strings.HasSuffix(value[:end], t[to-1].text) && (to < len(t) || end == len(value)) && !yield(value[start:end]) {
					return
				}
			}
		}
	}
}
