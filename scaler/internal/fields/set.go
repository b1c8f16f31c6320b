package fields

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// SetCount writes a number at path, and adds the maps on the way to it.
func SetCount(object map[string]any, path string, count int64) error {
	return unstructured.SetNestedField(object, count, strings.Split(strings.TrimPrefix(path, "."), ".")...)
}
