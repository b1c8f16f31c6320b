package offline

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube/internal/store"
)

type storeKey struct {
	resource schema.GroupVersionResource
	shape    store.ShapeKey
	// These are set for a store that also holds the cluster's objects.
	only    types.NamespacedName
	applied bool
}

// Store returns the objects of a kind. One that cannot be read fails the whole
// kind, as an API server would have refused it.
func (m *Manifests) Store(kind kinds.Kind, shape store.AnyShape) (store.Any, error) {
	filled := m.alone(kind, shape)
	if err := filled.Unreadable(); err != nil {
		return nil, fault.Invalid("correct the snapshot: %w", err)
	}
	return filled, nil
}

// AppliedTo returns a kind's store as it would be with the manifests applied.
// It copies base when the kind is first read, and does not follow its later changes.
// If only has a name, base holds just that object.
func (m *Manifests) AppliedTo(base store.Any, kind kinds.Kind, only types.NamespacedName, shape store.AnyShape) (store.Any, error) {
	if len(m.objects[kind.GroupKind]) == 0 {
		return base, nil
	}
	// The cluster's own unreadable objects fail only the readings that would count them.
	if err := m.alone(kind, shape).Unreadable(); err != nil {
		return nil, err
	}
	return m.once(storeKey{kind.GroupVersionResource(), shape.Key(), only, true}, func() store.Any {
		var applied []*unstructured.Unstructured
		for _, object := range m.objects[kind.GroupKind] {
			if applied = append(applied, object.DeepCopy()); !kind.Namespaced {
				applied[len(applied)-1].SetNamespace("")
			}
		}
		return base.With(applied, replaces)
	}), nil
}

// alone returns the store of just the manifests.
func (m *Manifests) alone(kind kinds.Kind, shape store.AnyShape) store.Any {
	return m.once(storeKey{resource: kind.GroupVersionResource(), shape: shape.Key()}, func() store.Any {
		filled := shape.NewStore(kind)
		for _, object := range m.objects[kind.GroupKind] {
			filled.Put(object.Unstructured)
		}
		return filled
	})
}

func (m *Manifests) once(key storeKey, fill func() store.Any) store.Any {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stores[key] == nil {
		m.stores[key] = fill()
	}
	return m.stores[key]
}

// replaces reports whether a manifest holds all that is read of its object.
// A workload's does not, because its count, status and pods come from the cluster.
func replaces(object *unstructured.Unstructured) bool {
	switch object.GroupVersionKind().GroupKind() {
	case kinds.ScaledObject, kinds.ScaledJob, kinds.ConfigMaps.GroupKind, kinds.Definitions.GroupKind:
		return true
	case kinds.Namespaces.GroupKind:
		return len(object.GetAnnotations()) > 0
	}
	return false
}
