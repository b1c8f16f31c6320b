package store

import (
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farscale/farscale/scaler/fault"
)

// Undecoded is an object of which only the metadata is to be kept. Trim returns its Err.
type Undecoded struct {
	metav1.PartialObjectMetadata
	Err error
}

// trim returns the stored record itself when nothing that we keep has changed. So a
// node's heartbeat wakes nobody, and a relist does not double the heap.
func (s *Store[R]) trim(object metav1.Object, beside neighbours[R]) (e entry[R], changed bool) {
	if size, limit := metadataSize(object), max(maxMetadata, s.share/metadataPerShare); size > limit {
		return s.refuse(object, true, fault.OverLimit("its labels and owner references take %d bytes, over the limit of %d: remove some, or raise limits.memoryPerNamespace in farscale's configuration", size, limit)), true
	}
	e.record, e.err = s.shape.Trim(object)
	s.mu.RLock()
	stored, found := s.get(object.GetNamespace(), object.GetName())
	s.mu.RUnlock()
	if found && e.err == nil && stored.err == nil && reflect.DeepEqual(stored.record, e.record) {
		return stored, false
	}
	// Only an administrator makes cluster-scoped objects.
	if s.share > 0 && object.GetNamespace() != "" {
		e.excess = max(0, sizeOf(e.record, ordinarySize+s.share)+sizeOf(e.err, s.share)-ordinarySize)
		if e.excess > 0 && beside.excess+e.excess > s.share {
			return s.refuse(object, metadataSize(object) > ordinarySize/2, fault.OverLimit(
				"the large %s of its namespace take over %s of farscale's memory: make them fewer or smaller and then edit this one, or raise limits.memoryPerNamespace in farscale's configuration",
				s.kind.Resource, resource.NewQuantity(int64(s.share), resource.BinarySI))), true
		}
	}
	if e.err != nil {
		e.err = s.cannotRead(object, e.err)
	} else if beside.hasSibling && s.shape.Share != nil {
		s.shape.Share(e.record, beside.sibling)
	}
	return e, true
}

// refuse keeps an object's metadata, or only its name, so that the readings that need it fail.
func (s *Store[R]) refuse(object metav1.Object, nameOnly bool, reason error) entry[R] {
	kept := &Undecoded{Err: reason}
	kept.Namespace, kept.Name, kept.UID = object.GetNamespace(), object.GetName(), object.GetUID()
	if !nameOnly {
		kept.Labels, kept.OwnerReferences = object.GetLabels(), object.GetOwnerReferences()
	}
	record, _ := s.shape.Trim(kept)
	return entry[R]{record: record, err: s.cannotRead(object, reason), nameOnly: nameOnly}
}

func (s *Store[R]) cannotRead(object metav1.Object, reason error) error {
	return fmt.Errorf("%s %s cannot be read: %w", s.kind.Kind, fault.Quote(object.GetName()), reason)
}

// neighbours is what a new record depends on among the others of its namespace.
type neighbours[R comparable] struct {
	// excess is the part of the namespace's share that they take.
	excess int
	// sibling is the newest record of the object's first owner.
	sibling    R
	hasSibling bool
}

func (c *contents[R]) neighboursOf(object metav1.Object) (n neighbours[R]) {
	own, _ := c.get(object.GetNamespace(), object.GetName())
	p := c.in(object.GetNamespace())
	n.excess = p.totalExcess - own.excess
	if owners := object.GetOwnerReferences(); len(owners) > 0 {
		if siblings := p.byOwner[owners[0].UID]; len(siblings) > 0 {
			n.sibling, n.hasSibling = siblings[len(siblings)-1], true
		}
	}
	return n
}
