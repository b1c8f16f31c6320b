package kube

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farscale/farscale/scaler/internal/fields"
)

// declared holds the kinds that have a record of their own. Any other kind's is Object.
// It is written only while packages are initialised.
var declared = map[schema.GroupKind]anyShape{}

// Declare gives kinds their one record, which all readers and so one watch share.
// Call it for a package variable. It panics if a kind already has a record.
//
// Each object is decoded into a W: a Kubernetes type, a struct with just the JSON
// fields needed, or Unstructured. What trim returns is kept, with its Meta filled in.
func Declare[W any, R Record](saved Saved, trim func(*W) R, of ...schema.GroupKind) *Shape[R] {
	shape := newShape("", func() Saved { return saved }, trim)
	for _, kind := range of {
		if declared[kind] != nil {
			panic("kube: " + kind.String() + " already has a record")
		}
		declared[kind] = shape
	}
	return shape
}

// NewShape returns a shape that belongs to no kind.
//
// Deprecated: Use Declare. This costs a second watch, and a snapshot keeps no field for it.
func NewShape[W any, R Record](trim func(*W) R) *Shape[R] { return Declare(Saved{}, trim) }

// SaveReadyCondition is the Saved.Edit of pods and nodes. It keeps only the Ready
// condition, and always leaves one, because a snapshot takes none to mean Ready.
func SaveReadyCondition(kept, _ *unstructured.Unstructured, _ Saving) bool {
	ready := map[string]any{"type": "Ready", "status": "False"}
	for _, condition := range fields.Maps(kept.Object, "status.conditions") {
		if condition["type"] == "Ready" {
			ready = condition
		}
	}
	return unstructured.SetNestedSlice(kept.Object, []any{ready}, "status", "conditions") == nil
}
