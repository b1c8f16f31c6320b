package fields

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Set writes a copy of a JSON value at path, and adds the maps on the way to it.
func Set(object map[string]any, path string, value any) error {
	return unstructured.SetNestedField(object, value, strings.Split(strings.TrimPrefix(path, "."), ".")...)
}
