package traffic

import (
	"cmp"
	"context"
	"slices"

	"github.com/farscale/farscale/scaler/internal/route"
	"github.com/farscale/farscale/scaler/source"
)

// Read implements source.Trigger. It adds up the controllers, because each request enters through one of them.
func (t *trigger) Read(ctx context.Context, request *source.Request) (reading source.Reading, err error) {
	s, err := t.subject(ctx, request)
	if err != nil {
		return reading, err
	}
	serving, err := s.findProviders(ctx)
	if err != nil {
		return reading, err
	}
	var cannotWake []string
	var partial error
	for _, p := range serving {
		f, err := p.read(ctx, s)
		if err != nil {
			return source.Reading{}, err
		}
		if t.measure == latency {
			reading.Value = max(reading.Value, f.value) // Quantiles do not add up.
		} else {
			reading.Value += f.value
		}
		if reading.At.IsZero() || f.at.Before(reading.At) {
			reading.At = f.at
		}
		// A user who sets a threshold does not want a single request to wake the workload.
		if f.sawRequest && !request.ActivationSet {
			reading.Activity = source.Active
		}
		cannotWake, partial = append(cannotWake, f.cannotWake), cmp.Or(partial, f.partial)
	}
	if partial != nil {
		// It is routine, because a controller's pods also fail their scrapes while they shut down.
		reading.Gap = &source.Gap{AtLeast: reading.Value, Kind: source.Routine, Cause: partial}
	}
	if reading.Activity == source.Active && reading.Value == 0 {
		s.Evidence.Stepf("a first request has arrived: it has no rate yet, but makes the trigger active")
	}
	if s.Evidence != nil && !slices.Contains(cannotWake, "") {
		s.Evidence.CannotWake = cannotWake[0]
	}
	return reading, nil
}

// ReadObjects implements source.Remote.
func (t *trigger) ReadObjects(ctx context.Context, request *source.Request) error {
	s, err := t.subject(ctx, request)
	if err != nil {
		return err
	}
	// The caller's other routes are saved too, so that a trigger on one of them can be tried
	// offline. This reading does not depend on them, and the snapshot warns of any failure.
	for _, kind := range route.Kinds {
		routes, _ := route.List(ctx, request.Cluster, kind, request.Caller.Namespace)
		for _, r := range routes {
			_, _ = s.classesOf(ctx, r)
		}
	}
	serving, err := s.findProviders(ctx)
	for _, p := range t.providers {
		if slices.Contains(serving, p) {
			err = cmp.Or(err, p.readObjects(ctx, s))
		} else if t.named == nil && p.describe().attaches {
			// The object may turn out to be attached once the backend is configured. If it is not, this fails.
			_ = p.readObjects(ctx, s)
		}
	}
	return err
}
