package kube

import (
	"context"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube/internal/offline"
	"github.com/farscale/farscale/scaler/manifest"
)

// Overlay is a View as it would be once some manifests were applied. It does not
// follow later changes of the kinds in them, so use it for one question only.
type Overlay struct {
	View
	applied *offline.Manifests
}

// NewOverlay lays objects, which it takes over, on base.
func NewOverlay(base View, objects []manifest.Object) (*Overlay, error) {
	applied, err := offline.New(objects)
	if err != nil {
		return nil, err
	}
	return &Overlay{base, applied}, nil
}

// adds reports a kind that the base lacks and the manifests have, as before a CRD is installed.
func (o *Overlay) adds(name kinds.Name, baseErr error) bool {
	return fault.ClassOf(baseErr) == fault.NotFound && len(o.applied.Catalog().Lookup(name)) > 0
}

func (o *Overlay) kind(ctx context.Context, asker backend.Asker, name kinds.Name, optional bool) (kinds.Kind, error) {
	kind, err := o.View.kind(ctx, asker, name, optional)
	if o.adds(name, err) {
		return o.applied.Catalog().Find(name)
	}
	return kind, err
}

func (o *Overlay) open(ctx context.Context, asker backend.Asker, request tableRequest) (opened, error) {
	found, err := o.View.open(ctx, asker, request)
	if o.adds(kinds.Name{Exact: request.kind.GroupKind}, err) {
		found.store, err = request.shape.stored().NewStore(request.kind), nil
	}
	if err == nil {
		found.store, err = o.applied.AppliedTo(found.store, request.kind, request.only, request.shape.stored())
	}
	return found, err
}
