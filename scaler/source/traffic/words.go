package traffic

import (
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/farscale/farscale/scaler/internal/route"
)

// A series in an unknown form can only be searched for the words of an object's names.

func (e *exports) nameLabels() []string {
	if e.names != nil {
		return e.names
	}
	return e.labels
}

// maxName bounds the work for one series. No controller's names are as long.
const maxName = 1024

func (e *exports) nameOf(r *row) string {
	var values []string
	for _, label := range e.nameLabels() {
		if value := originalLabel(r.labels, label); value != "" {
			values = append(values, value)
		}
	}
	name := strings.Join(values, " ")
	return strings.ToLower(name[:min(len(name), maxName)])
}

func indexByWord(e *exports, rows []*row) map[string][]*row {
	index := map[string][]*row{}
	for _, r := range rows {
		if r.idle() {
			continue
		}
		for _, word := range wordsOf(e.nameOf(r)) {
			if known := index[word]; len(known) == 0 || known[len(known)-1] != r {
				index[word] = append(known, r)
			}
		}
	}
	return index
}

var wordPattern = regexp.MustCompile(`[\pL\pN]+`)

func isSeparator(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }

func wordsOf(text string) []string { return strings.FieldsFunc(text, isSeparator) }

// fieldsOf is wordsOf, but keeps a name with hyphens whole.
func fieldsOf(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r != '-' && isSeparator(r) })
}

// mentions reports whether words have a namespace, and somewhere else a name.
func mentions(words, namespace, name []string) bool {
	for i := range placesOf(namespace, words) {
		for j := range placesOf(name, words) {
			if j >= i+len(namespace) || i >= j+len(name) {
				return true
			}
		}
	}
	return false
}

func placesOf(part, words []string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i+len(part) <= len(words); i++ {
			if slices.Equal(words[i:i+len(part)], part) && !yield(i) {
				return
			}
		}
	}
}

// namespacesOf returns the namespaces that a row may be of.
func (e *exports) namespacesOf(r *row, names route.Names) []string {
	if e.namespaceLabel != "" {
		return []string{originalLabel(r.labels, e.namespaceLabel)}
	}
	const longest = 63
	text := e.nameOf(r)
	var found []string
	places := wordPattern.FindAllStringIndex(text, -1)
	for i, first := range places {
		for _, last := range places[i:] {
			if last[1]-first[0] > longest {
				break
			}
			if name := text[first[0]:last[1]]; names.HasNamespace(name) && !slices.Contains(found, name) {
				found = append(found, name)
			}
		}
	}
	return found
}

// mentionsInKnownForm compares whole names if the form keeps them apart, so that web-old is not web.
func mentionsInKnownForm(text, namespace, name string) bool {
	if fields := fieldsOf(text); slices.Contains(fields, namespace) {
		return mentions(fields, []string{namespace}, fieldsOf(name))
	}
	return mentions(wordsOf(text), wordsOf(namespace), wordsOf(name))
}
