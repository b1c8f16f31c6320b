package kube

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farscale/farscale/scaler/internal/fields"
	"github.com/farscale/farscale/scaler/internal/kinds"
)

// likelyItemCount looks for a list in an operator's spec whose items have a name and a
// count, as Elasticsearch's node sets and Ray's worker groups do. It also names the first item.
func likelyItemCount(kind schema.GroupKind, u *unstructured.Unstructured) (path fields.ItemPath, first string) {
	if !kinds.IsCustom(kind) {
		return path, ""
	}
	spec, _ := u.Object["spec"].(map[string]any)
	for _, list := range slices.Sorted(maps.Keys(spec)) {
		for _, item := range fields.Maps(spec, list) {
			for _, key := range []string{"name", "groupName"} {
				for _, field := range []string{".count", ".replicas", ".size", ".instances"} {
					if name := fields.Text(item, key); name != "" && fields.Count(item, field) != nil {
						return fields.ItemPath{List: ".spec." + list, Key: key, Field: field}, name
					}
				}
			}
		}
	}
	return path, ""
}

// saveItemCounts keeps only the name and the count of each item that has both.
func saveItemCounts(path fields.ItemPath, kept, whole *unstructured.Unstructured) error {
	var items []any
	counts := path.Counts(whole.Object)
	for _, item := range fields.Maps(whole.Object, path.List) {
		if _, counted := counts[fields.Text(item, path.Key)]; counted {
			items = append(items, fields.Pick(item, []string{path.Key, path.Field}))
		}
	}
	if items == nil {
		return nil
	}
	return fields.Set(kept.Object, path.List, items)
}
