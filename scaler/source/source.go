// Package source defines what a source of readings is, and the typed reading of
// a trigger's metadata. Each subpackage is one source.
package source

import (
	"context"
	"time"

	"github.com/farscale/farscale/scaler/kube"
)

// Source is one value of a trigger's "source" key.
type Source interface {
	// Parse reads the source's keys, and reports what is wrong through m; the
	// result is then discarded. It asks for every key that it knows, even after a
	// problem, because the keys left over are reported as unknown.
	//
	// The outcome depends on the metadata alone. KEDA asks for the spec once, so a
	// trigger refused here for the state of the cluster or of the configuration
	// would stay refused after that was put right.
	Parse(m *Metadata) Trigger
}

// Trigger is a parsed trigger. It is immutable, and read concurrently.
type Trigger interface {
	Spec() Spec
	// Claims lists all that Read takes from Request.Namespace. When that is not
	// the caller's own, Read is called only if every claim is granted, and can
	// read nothing there that was not claimed.
	Claims() []Claim
	// Read answers from memory, and waits only for a first read. Whatever keeps
	// it from knowing the true value is a fault, on which the HPA holds.
	Read(ctx context.Context, request *Request) (Reading, error)
}

// Remote is a Trigger whose samples come from outside the cluster. A snapshot
// does not hold those, and asks no backend for them.
type Remote interface {
	// ReadObjects reads every object of the cluster that Read may need, and nothing else.
	ReadObjects(ctx context.Context, request *Request) error
}

// UserDefined is a Trigger that reads its author's own metric. Only they know
// whether that is a total, so explain does not judge its metricType.
type UserDefined interface{ UserDefined() }

// Spec is the metric that KEDA gives to the HPA.
type Spec struct {
	// Measure follows the source in the metric's name.
	Measure string
	// Target is what one replica should carry.
	Target float64
	// Exact says that the value is no noisy load, so the count is meant to follow it exactly.
	Exact bool
	// Level says that the value is not a total, and needs metricType: Value.
	Level bool
}

// Claim is one thing that a grant must cover: a metric, or else an object.
// A metric or an object name of AnyName needs a grant on all of them.
type Claim struct {
	Metric string
	Object kube.Ref
}

// AnyName claims every metric, or every object of a kind.
const AnyName = kube.AnyName

// Caller is the ScaledObject or ScaledJob that KEDA asks for.
type Caller struct {
	Namespace string
	Name      string
	// Metadata is the trigger as it was sent. It can hold secrets: never log it.
	Metadata map[string]string
}

// Request is what a source gets for one reading.
type Request struct {
	Caller Caller
	// Namespace is where to read.
	Namespace string
	// Cluster is the view to read. Its Asker goes with every backend read too.
	Cluster kube.Reader
	// ActivationSet says that the trigger has an activationTargetValue.
	ActivationSet bool
	// Evidence is nil unless somebody asked why.
	Evidence *Evidence
}

// ScaledObject returns the caller, or NotFound when that is no ScaledObject.
func (r *Request) ScaledObject(ctx context.Context) (*kube.ScaledObject, error) {
	return r.Cluster.Caller(ctx, r.Caller.Namespace, r.Caller.Name, r.Caller.Metadata)
}

// Reading is a value, and the time of the oldest data behind it.
type Reading struct {
	Value    float64
	At       time.Time
	Activity Activity
}

// Activity lets a source overrule "active when the value is above the threshold".
type Activity int

// The values of Activity.
const (
	ByValue Activity = iota
	Active
	Inactive
)
