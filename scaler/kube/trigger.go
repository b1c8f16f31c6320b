package kube

import (
	"cmp"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farscale/farscale/scaler/internal/keda"
	"github.com/farscale/farscale/scaler/internal/kinds"
)

// Trigger is one of a ScaledObject's triggers.
type Trigger keda.Trigger

// IsFarscale reports whether the trigger is meant for farscale.
func (t Trigger) IsFarscale() bool { return keda.Trigger(t).IsFarscale() }

// IsResource reports KEDA's own cpu and memory scalers, which never wake a target.
func (t Trigger) IsResource() bool { return keda.Trigger(t).IsResource() }

// Authentication returns the kind and name in authenticationRef, with KEDA's default kind.
func (t Trigger) Authentication() Reference {
	kind := schema.GroupKind{Group: kinds.KEDAGroup, Kind: cmp.Or(t.AuthenticationRef.Kind, kinds.TriggerAuthentication.Kind)}
	return Reference{Kind: kind, Name: t.AuthenticationRef.Name}
}
