package kube

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farscale/farscale/scaler/backend"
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
