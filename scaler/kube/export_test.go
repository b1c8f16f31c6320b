package kube

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/kube/internal/store"
)

// Receiving is a View that also gets some objects, as a watch would: one that does not decode is not refused.
type Receiving struct {
	View
	Objects []*unstructured.Unstructured
}

func (v Receiving) open(ctx context.Context, asker backend.Asker, request tableRequest) (opened, error) {
	found, err := v.View.open(ctx, asker, request)
	for _, object := range v.Objects {
		if err == nil && object.GetKind() == request.kind.Kind {
			found.store = found.store.With([]*unstructured.Unstructured{object}, func(*unstructured.Unstructured) bool { return true })
		}
	}
	return found, err
}

// Declared returns the shape of each kind that has a record of its own, and of the usual workloads.
func Declared() map[schema.GroupKind]store.AnyShape {
	shapes := map[schema.GroupKind]store.AnyShape{}
	for kind, shape := range declared {
		shapes[kind] = shape.stored()
	}
	for kind, shape := range workloadShapes {
		shapes[kind] = shape.stored()
	}
	return shapes
}
