package traffic

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farscale/farscale/scaler/internal/route"
	"github.com/farscale/farscale/scaler/source"
)

// provider is one controller, with the way to its metrics.
type provider interface {
	describe() *description
	// attached reports whether the trigger or the object's own settings choose this controller, whatever
	// the classes say. The provider then finds the object by itself, and the subject is not loaded.
	attached(ctx context.Context, s *subject) (bool, error)
	// read returns the subject's traffic through the controller. Whatever keeps it from knowing is a fault.
	read(ctx context.Context, s *subject) (flow, error)
	// readObjects reads every object of the cluster that read may need, whatever the
	// backend answers. It calls no backend, and works with none configured.
	readObjects(ctx context.Context, s *subject) error
}

// controllerName is a value of the trigger's controller key.
type controllerName string

// description is all that the rest of the package knows about a controller.
type description struct {
	name controllerName
	// title is its name in a sentence.
	title string

	// hasID recognises the controller id of a class, or of a route's status.
	hasID func(id string) bool
	// classes are its usual class names, which decide when the class has no object.
	classes []string
	// classOverID makes those names decide even when the class has an object.
	classOverID bool
	// servesParent, if set, recognises a route by a parent that is not a Gateway.
	servesParent func(*route.Route) bool
	// replaces is a controller whose classes this one can take over.
	replaces controllerName

	// routes are the kinds of route that it serves.
	routes []schema.GroupKind
	// ownKind, if set, is a kind of object that only this controller has.
	ownKind schema.GroupKind
	// attaches says that provider.attached can be true.
	attaches bool
	// byService says that it counts requests by Service, and so needs no route. In a mesh, it needs none of any kind.
	byService, mesh bool
	// described says that it comes from traffic.controllers.
	described bool
	// unusedKeys are the trigger's keys that it does not take, each with the reason.
	unusedKeys map[string]string
	// overlap, if set, says why it may count the same requests as another controller. "" means that it cannot.
	overlap func(*subject) string
}

func (d *description) describe() *description { return d }

// flow is the subject's traffic through one controller.
type flow struct {
	value float64
	at    time.Time
	// sawRequest makes the trigger active even at a value of 0. For errors, the request must have failed.
	sawRequest bool
	// cannotWake says why no request is counted at zero replicas.
	cannotWake string
	// absent says that the controller turned out not to serve the subject.
	absent bool

	// cause is a fault that says why the value may be too low, or nil. For the kind Bounded, it is too low by at most headroom.
	cause    error
	gap      source.GapKind
	headroom float64
}

// lacks notes a gap, unless cause is nil. The gap of which least is known decides.
func (f *flow) lacks(kind source.GapKind, cause error) {
	if cause != nil && (f.cause == nil || kind < f.gap) {
		f.gap, f.cause = kind, cause
	}
}

// add takes in another controller's flow, because each request enters through one of them.
func (f *flow) add(other flow, m measure) {
	if m == latency {
		f.value = max(f.value, other.value) // Quantiles do not add up.
	} else {
		f.value += other.value
	}
	if other.at.Before(f.at) {
		f.at = other.at
	}
	if other.cannotWake == "" {
		f.cannotWake = ""
	}
	f.sawRequest, f.headroom = f.sawRequest || other.sawRequest, f.headroom+other.headroom
	f.lacks(other.gap, other.cause)
}
