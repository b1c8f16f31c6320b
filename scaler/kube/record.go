package kube

import (
	"slices"
	"strings"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farscale/farscale/scaler/kube/internal/offline"
	"github.com/farscale/farscale/scaler/kube/internal/store"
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

// HandWritten reports an object that no API server has stored, and no controller has seen.
func (m *Meta) HandWritten() bool { return strings.HasPrefix(string(m.UID), offline.HandWrittenUID) }

// Typed is the released name of HandWritten.
//
// Deprecated: Use HandWritten.
func (m *Meta) Typed() bool { return m.HandWritten() }

// OwnedBy reports whether uid is a direct owner.
func (m *Meta) OwnedBy(uid types.UID) bool {
	return slices.ContainsFunc(m.Owners, func(o Owner) bool { return o.UID == uid })
}

func metaOf(object metav1.Object) Meta {
	// One allocation is smaller than two, and quicker for the collector to mark.
	name := object.GetName()
	nameAndUID := name + string(object.GetUID())
	m := Meta{
		Namespace: intern(object.GetNamespace()),
		Name:      nameAndUID[:len(name)],
		UID:       types.UID(nameAndUID[len(name):]),
		Labels:    labelsOf(object.GetLabels()),
		Deleting:  object.GetDeletionTimestamp() != nil,
	}
	seen := map[types.UID]bool{}
	for _, ref := range object.GetOwnerReferences() {
		if seen[ref.UID] {
			continue // An owner that is listed twice must not count the object twice.
		}
		seen[ref.UID] = true
		kind := schema.GroupKind{Group: intern(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group), Kind: intern(ref.Kind)}
		m.Owners = append(m.Owners, Owner{kind, intern(ref.Name), types.UID(intern(string(ref.UID)))})
	}
	return m
}

// share drops a record's own copy of the lists that the pods of a workload all repeat.
func share[R Record](record, sibling R) {
	shareEqual(&record.meta().Owners, sibling.meta().Owners)
	if pod, isPod := any(record).(*Pod); isPod {
		shareEqual(&pod.Containers, any(sibling).(*Pod).Containers) //nolint:forcetypeassert // Both are an R.
	}
}

func shareEqual[E comparable](own *[]E, other []E) {
	if len(other) > 0 && slices.Equal(*own, other) {
		*own = slices.Clip(other)
	}
}

// intern returns the one shared copy of a string that thousands of records repeat.
func intern(s string) string { return unique.Make(s).Value() }

func keysOf[R Record](record R) store.Keys {
	m := record.meta()
	keys := store.Keys{Namespace: m.Namespace, Name: m.Name, Labels: m.Labels, Owners: make([]store.Owner, len(m.Owners))}
	for i, owner := range m.Owners {
		keys.Owners[i] = store.Owner{Kind: owner.GroupKind, UID: owner.UID}
	}
	return keys
}
