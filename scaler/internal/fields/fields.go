// Package fields reads and copies the fields of untyped objects by path.
//
// A path is keys joined by dots, with an optional leading dot as in a CRD.
package fields

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
)

// At returns the value at path, or nil.
func At(object map[string]any, path string) any {
	var value any = object
	for key := range strings.SplitSeq(strings.TrimPrefix(path, "."), ".") {
		parent, _ := value.(map[string]any)
		value = parent[key]
	}
	return value
}

// Text returns the string at path, or "".
func Text(object map[string]any, path string) string {
	text, _ := At(object, path).(string)
	return text
}

// Count returns the number at path, or nil.
func Count(object map[string]any, path string) *int64 {
	switch count := At(object, path).(type) {
	case int64:
		return &count
	case float64:
		return new(int64(count))
	}
	return nil
}

// List returns the items of the list at path that are of type T.
func List[T any](object map[string]any, path string) []T {
	items, _ := At(object, path).([]any)
	var typed []T
	for _, item := range items {
		if item, ok := item.(T); ok {
			typed = append(typed, item)
		}
	}
	return typed
}

// Maps returns the items of the list at path that are maps.
func Maps(object map[string]any, path string) []map[string]any {
	return List[map[string]any](object, path)
}

// Pick copies what paths lead to. A path passes through a list to each item, and
// the key * is any key. Maps on the way are kept even when they end up empty,
// because the name of a Rollout's strategy counts without its fields.
func Pick(tree any, paths []string) any {
	switch tree := tree.(type) {
	case []any:
		items := make([]any, len(tree))
		for i, item := range tree {
			items[i] = Pick(item, paths)
		}
		return items
	case map[string]any:
		fields := map[string]any{}
		for key, value := range tree {
			if picked := pickField(key, value, paths); picked != nil {
				fields[key] = picked
			}
		}
		return fields
	}
	return nil
}

func pickField(key string, value any, paths []string) any {
	var below []string
	for _, path := range paths {
		first, rest, goesOn := strings.Cut(strings.TrimPrefix(path, "."), ".")
		switch {
		case first != key && first != "*":
		case goesOn:
			below = append(below, rest)
		default:
			return runtime.DeepCopyJSONValue(value)
		}
	}
	if below == nil {
		return nil
	}
	return Pick(value, below)
}

// Under returns the paths of some fields below each of parents. Both are separated by spaces.
func Under(parents, fields string) []string {
	var paths []string
	for parent := range strings.FieldsSeq(parents) {
		for field := range strings.FieldsSeq(fields) {
			paths = append(paths, parent+"."+field)
		}
	}
	return paths
}
