// Package store keeps the records of one kind, with their indexes, and wakes
// whoever read a record when it changes.
package store

import (
	"slices"
	"strings"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Record is a pointer to a struct that embeds Meta. Records are shared between
// readings, and never change once stored.
type Record interface {
	comparable
	meta() *Meta
}

// Meta is the part of an object's metadata that every record keeps.
type Meta struct {
	Namespace string
	Name      string
	UID       types.UID
	Labels    Labels
	Owners    []Owner
	Deleting  bool
}

// Owner is an owner reference.
type Owner struct {
	schema.GroupKind
	Name string
	UID  types.UID
}

func (m *Meta) meta() *Meta { return m }

// MetaOf returns the metadata of any record.
func MetaOf[R Record](record R) *Meta { return record.meta() }

// HandWrittenUID begins the UID that is made up for a manifest without one.
const HandWrittenUID = "typed:"

// HandWritten reports an object that no API server has stored, and no controller has seen.
func (m *Meta) HandWritten() bool { return strings.HasPrefix(string(m.UID), HandWrittenUID) }

// Typed is the released name of HandWritten.
//
// Deprecated: Use HandWritten.
func (m *Meta) Typed() bool { return m.HandWritten() }

// OwnedBy reports whether uid is a direct owner.
func (m *Meta) OwnedBy(uid types.UID) bool {
	return slices.ContainsFunc(m.Owners, func(o Owner) bool { return o.UID == uid })
}

func metaOf(object metav1.Object) Meta {
	m := Meta{
		Namespace: Intern(object.GetNamespace()),
		Name:      object.GetName(),
		UID:       object.GetUID(),
		Labels:    LabelsOf(object.GetLabels()),
		Deleting:  object.GetDeletionTimestamp() != nil,
	}
	for _, ref := range object.GetOwnerReferences() {
		if m.OwnedBy(ref.UID) {
			continue // An owner that is listed twice must not count the object twice.
		}
		kind := schema.GroupKind{Group: Intern(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group), Kind: Intern(ref.Kind)}
		m.Owners = append(m.Owners, Owner{kind, Intern(ref.Name), types.UID(Intern(string(ref.UID)))})
	}
	return m
}

// Intern returns the one shared copy of a string that thousands of records repeat.
func Intern(s string) string { return unique.Make(s).Value() }
