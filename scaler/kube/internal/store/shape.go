package store

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/manifest"
)

// Shape says what to keep of a kind's objects: in memory, and in a snapshot.
type Shape[R Record] struct {
	trim  func(metav1.Object) (R, error)
	typed bool
	// variant tells apart the shapes that are made anew for each reading.
	variant string
	saved   func() Saved
}

// AnyShape is a Shape of any record type.
type AnyShape interface {
	NewStore(kinds.Kind) Any
	// Typed reports whether the shape decodes Kubernetes' own Go types, which can come as protobuf.
	Typed() bool
	// Key is equal for shapes that can share a store.
	Key() ShapeKey
	Saved() Saved
}

// ShapeKey identifies a shape in a map.
type ShapeKey struct {
	shape   AnyShape
	variant string
}

// NewShape returns the shape that decodes each object into a W, and keeps what
// trim returns. The record's Meta is filled in afterwards. Shapes with the same
// variant, unless it is "", must make the same records.
func NewShape[W any, R Record](variant string, saved func() Saved, trim func(*W) R) *Shape[R] {
	_, untyped := any((*W)(nil)).(*unstructured.Unstructured)
	_, isAPIType := any((*W)(nil)).(interface{ Unmarshal([]byte) error })
	return &Shape[R]{typed: isAPIType && !untyped, variant: variant, saved: saved, trim: func(object metav1.Object) (record R, err error) {
		defer fault.Recover(&err)
		wire, decoded := any(object).(*W)
		if !decoded {
			wire = new(W)
			if err := manifest.Convert(object.(*unstructured.Unstructured), wire); err != nil { //nolint:forcetypeassert // Only typed shapes get typed objects.
				return record, fault.Invalid("%w", err)
			}
		}
		record = trim(wire)
		*record.meta() = metaOf(object)
		return record, nil
	}}
}

// Record returns the record of one object.
func (s *Shape[R]) Record(object metav1.Object) (R, error) { return s.trim(object) }

// NewStore implements AnyShape.
func (s *Shape[R]) NewStore(kind kinds.Kind) Any { return New(kind, s) }

// Typed implements AnyShape.
func (s *Shape[R]) Typed() bool { return s.typed }

// Key implements AnyShape.
func (s *Shape[R]) Key() ShapeKey {
	if s.variant != "" {
		return ShapeKey{variant: s.variant}
	}
	return ShapeKey{shape: s}
}

// Saved implements AnyShape.
func (s *Shape[R]) Saved() Saved { return s.saved() }
