package target

import (
	"slices"
	"strings"

	"github.com/farscale/farscale/scaler/internal/keda"
	"github.com/farscale/farscale/scaler/kube"
)

// maxCompetitors is how many are kept for one target. Otherwise each of a thousand would name all the others.
const maxCompetitors = 8

// scaled is a scale target in its namespace.
type scaled struct {
	namespace string
	kube.Reference
}

// IsKEDAs reports an HPA that belongs to a ScaledObject.
func (h *HPA) IsKEDAs() bool {
	return slices.ContainsFunc(h.Owners, func(owner kube.Owner) bool { return owner.GroupKind == kube.ScaledObjectKind })
}

func scaledObjectsOf(table kube.Table[*kube.ScaledObject], targets []scaled) []*kube.ScaledObject {
	return autoscalersOf(table, targets, func(o *kube.ScaledObject) (*kube.Meta, kube.Reference, bool) {
		return &o.Meta, o.Target, !o.Annotations.On(keda.Paused)
	})
}

func plainHPAsOf(table kube.Table[*HPA], targets []scaled) []*HPA {
	return autoscalersOf(table, targets, func(h *HPA) (*kube.Meta, kube.Reference, bool) { return &h.Meta, h.Target, !h.IsKEDAs() })
}

// autoscalersOf returns, for each target, the first few by name that act on it.
func autoscalersOf[R kube.Record](table kube.Table[R], targets []scaled, describe func(R) (_ *kube.Meta, target kube.Reference, acts bool)) (found []R) {
	byTarget := kube.Index(table, "autoscalers by target", func(all []R) map[scaled][]R {
		slices.SortFunc(all, func(a, b R) int {
			first, _, _ := describe(a)
			second, _, _ := describe(b)
			return strings.Compare(first.Name, second.Name)
		})
		byTarget := map[scaled][]R{}
		for _, record := range all {
			meta, ref, acts := describe(record)
			if target := (scaled{meta.Namespace, ref}); acts && !meta.Deleting && len(byTarget[target]) < maxCompetitors {
				byTarget[target] = append(byTarget[target], record)
			}
		}
		return byTarget
	})
	for _, target := range targets {
		found = append(found, byTarget[target]...)
	}
	table.Note(found...)
	return found
}
