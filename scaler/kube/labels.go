package kube

import (
	"maps"
	"slices"
	"strings"
	"unique"
)

// Labels is a label set, interned so that the pods of a workload share one copy.
// It satisfies the interface that label selectors match.
type Labels struct{ packed unique.Handle[string] }

// Neither byte is legal in a label.
const endOfKey, endOfValue = "\x00", "\x01"

// labelsOf packs a label set.
func labelsOf(set map[string]string) Labels {
	var packed strings.Builder
	for _, key := range slices.Sorted(maps.Keys(set)) {
		packed.WriteString(key + endOfKey + set[key] + endOfValue)
	}
	return Labels{unique.Make(packed.String())}
}

func (l Labels) all(yield func(key, value string) bool) {
	for rest := l.packed.Value(); rest != ""; {
		var key, value string
		key, rest, _ = strings.Cut(rest, endOfKey)
		value, rest, _ = strings.Cut(rest, endOfValue)
		if !yield(key, value) {
			return
		}
	}
}

// Lookup returns a label's value, and whether it is set.
func (l Labels) Lookup(label string) (string, bool) {
	for key, value := range l.all {
		if key == label {
			return value, true
		}
	}
	return "", false
}

// Has reports whether a label is set.
func (l Labels) Has(label string) bool {
	_, found := l.Lookup(label)
	return found
}

// Get returns a label's value, or "".
func (l Labels) Get(label string) string {
	value, _ := l.Lookup(label)
	return value
}

// Map returns the labels as a new map.
func (l Labels) Map() map[string]string { return maps.Collect(l.all) }
