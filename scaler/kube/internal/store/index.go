package store

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// contents is the records of one kind, with their indexes.
type contents[R Record] struct {
	namespaces map[string]*partition[R]
	broken     map[types.NamespacedName]unreadable
	count      int
}

// unreadable is an object that has no record, with the reason.
type unreadable struct {
	Meta
	err error
}

// partition is one namespace's records. Owners never reach across namespaces.
type partition[R Record] struct {
	byName     map[string]R
	byOwner    map[types.UID][]R
	byLabels   map[Labels][]R
	ownerKinds map[schema.GroupKind]int
	// selections holds the keys of byLabels that each selector matches.
	selections *memos
}

func newContents[R Record]() contents[R] {
	return contents[R]{namespaces: map[string]*partition[R]{}, broken: map[types.NamespacedName]unreadable{}}
}

// in returns a namespace's records, to read.
func (c *contents[R]) in(namespace string) partition[R] {
	if p := c.namespaces[namespace]; p != nil {
		return *p
	}
	return partition[R]{}
}

func (c *contents[R]) get(namespace, name string) (R, bool) {
	record, found := c.in(namespace).byName[name]
	return record, found
}

// ownerKindsIn includes the owners of unreadable objects, so that a search for an object's pods comes upon them.
func (c *contents[R]) ownerKindsIn(namespace string) []schema.GroupKind {
	kinds := slices.Collect(maps.Keys(c.in(namespace).ownerKinds))
	for at, object := range c.broken {
		for _, owner := range object.Owners {
			if at.Namespace == namespace && !slices.Contains(kinds, owner.GroupKind) {
				kinds = append(kinds, owner.GroupKind)
			}
		}
	}
	slices.SortFunc(kinds, func(a, b schema.GroupKind) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind))
	})
	return kinds
}

// ownersOf returns the owners of an object, readable or not.
func (c *contents[R]) ownersOf(namespace, name string) []Owner {
	if record, found := c.get(namespace, name); found {
		return record.meta().Owners
	}
	return c.broken[types.NamespacedName{Namespace: namespace, Name: name}].Owners
}

// add stores a new record, or the reason why the object has none.
func (c *contents[R]) add(object metav1.Object, record R, err error) {
	if err != nil {
		c.broken[types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}] = unreadable{metaOf(object), err}
		return
	}
	m := record.meta()
	p := c.namespaces[m.Namespace]
	if p == nil {
		p = &partition[R]{map[string]R{}, map[types.UID][]R{}, map[Labels][]R{}, map[schema.GroupKind]int{}, nil}
		c.namespaces[m.Namespace] = p
	}
	c.count++
	p.byName[m.Name] = record
	if p.byLabels[m.Labels] = append(p.byLabels[m.Labels], record); len(p.byLabels[m.Labels]) == 1 {
		p.selections = &memos{} // Only a new label set needs this: one that has gone selects nothing.
	}
	for _, owner := range m.Owners {
		p.byOwner[owner.UID] = append(p.byOwner[owner.UID], record)
		p.ownerKinds[owner.GroupKind]++
	}
}

func (c *contents[R]) drop(namespace, name string) {
	delete(c.broken, types.NamespacedName{Namespace: namespace, Name: name})
	record, found := c.get(namespace, name)
	if !found {
		return
	}
	m, p := record.meta(), c.namespaces[namespace]
	c.count--
	delete(p.byName, name)
	unindex(p.byLabels, m.Labels, record)
	for _, owner := range m.Owners {
		unindex(p.byOwner, owner.UID, record)
		if p.ownerKinds[owner.GroupKind]--; p.ownerKinds[owner.GroupKind] == 0 {
			delete(p.ownerKinds, owner.GroupKind)
		}
	}
	if len(p.byName) == 0 {
		delete(c.namespaces, namespace)
	}
}

func unindex[K, R comparable](index map[K][]R, key K, record R) {
	at := slices.Index(index[key], record)
	if index[key] = slices.Delete(index[key], at, at+1); len(index[key]) == 0 {
		delete(index, key)
	}
}

// firstUnreadable returns the fault of some matching object that has no record, or nil.
func (c *contents[R]) firstUnreadable(matches func(*Meta) bool) error {
	for _, object := range c.broken {
		if matches(&object.Meta) {
			return object.err
		}
	}
	return nil
}
