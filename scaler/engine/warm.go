package engine

import (
	"context"
	"errors"
	"time"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/source"
)

const warmPause = 250 * time.Millisecond

// Warm reads the cluster's triggers until all that they need has been fetched
// once, or ctx ends. A replica that is warm before it is ready fails no first
// call. A metrics backend that is down delays it by one failed call, and no more.
func (e *Engine) Warm(ctx context.Context) {
	defer fault.Recover(new(error)) // A replica that starts cold is better than one that cannot start.
	for e.stillLoading(ctx) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(warmPause):
		}
	}
}

func (e *Engine) stillLoading(ctx context.Context) bool {
	// The whole pass shares one wait. Past it, a reading only starts its fetches.
	ctx, cancel := context.WithTimeout(ctx, e.config.Freshness.FirstRead)
	defer cancel()
	scaledObjects, err := kube.Reader{View: e.view}.ScaledObjects(ctx)
	if err != nil {
		return fault.ClassOf(err) == fault.Unavailable
	}
	loading := false
	for _, scaledObject := range scaledObjects.All() {
		for _, t := range scaledObject.Triggers {
			if t.IsFarscale() && e.loading(ctx, source.Caller{Namespace: scaledObject.Namespace, Name: scaledObject.Name, Metadata: t.Metadata}) {
				loading = true
			}
		}
	}
	return loading
}

func (e *Engine) loading(ctx context.Context, caller source.Caller) bool {
	_, err := e.read(ctx, e.lookUp(caller), nil, nil)
	return errors.Is(err, kube.ErrLoading) || errors.Is(err, backend.ErrPending)
}
