package store

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// contents is the records of one kind, with their indexes.
type contents[R comparable] struct {
	namespaces map[string]*partition[R]
	keysOf     func(R) Keys
	// count includes the records of unreadable objects.
	count, unreadable int
}

// entry is what is kept of one object.
type entry[R comparable] struct {
	record R
	// err is why the object is unreadable. The record then has only its metadata.
	err error
	// nameOnly says that the labels and owners were dropped too, so the object may belong in any list.
	nameOnly bool
	// excess is the record's bytes past ordinarySize.
	excess int
}

// partition is one namespace's records. Owners never reach across namespaces.
type partition[R comparable] struct {
	byName     map[string]R
	byOwner    map[types.UID][]R
	byLabels   map[labels.Labels][]R
	ownerKinds map[schema.GroupKind]int
	// ownerKindChanges counts the times that ownerKinds has gained or lost a key.
	ownerKindChanges int
	// selections holds the keys of byLabels that each selector matches.
	selections *memos

	// Few records are in these.
	unreadable, nameOnly map[R]error
	excess               map[R]int
	totalExcess          int
}

func newContents[R comparable](keysOf func(R) Keys) contents[R] {
	return contents[R]{namespaces: map[string]*partition[R]{}, keysOf: keysOf}
}

// in returns a namespace's records, to read.
func (c *contents[R]) in(namespace string) partition[R] {
	if p := c.namespaces[namespace]; p != nil {
		return *p
	}
	return partition[R]{}
}

func (c *contents[R]) get(namespace, name string) (e entry[R], found bool) {
	if p := c.namespaces[namespace]; p != nil {
		if record, found := p.byName[name]; found {
			return p.entryOf(record), true
		}
	}
	return e, false
}

func (p *partition[R]) entryOf(record R) entry[R] {
	return entry[R]{record, p.unreadable[record], p.nameOnly[record] != nil, p.excess[record]}
}

// entries visits every object, readable or not.
func (c *contents[R]) entries(yield func(entry[R]) bool) {
	for _, p := range c.namespaces {
		for _, record := range p.byName {
			if !yield(p.entryOf(record)) {
				return
			}
		}
	}
}

// put stores an entry in the place of any of its name.
func (c *contents[R]) put(e entry[R]) {
	m := c.keysOf(e.record)
	p := c.namespaces[m.Namespace]
	if p == nil {
		p = &partition[R]{
			byName: map[string]R{}, byOwner: map[types.UID][]R{}, byLabels: map[labels.Labels][]R{}, ownerKinds: map[schema.GroupKind]int{},
		}
		c.namespaces[m.Namespace] = p
	}
	// The new record goes in first, so that an edit does not look like a new label set or kind of owner.
	c.count++
	if p.byLabels[m.Labels] = append(p.byLabels[m.Labels], e.record); len(p.byLabels[m.Labels]) == 1 {
		p.selections = &memos{} // Only a new label set needs this: one that has gone selects nothing.
	}
	for _, owner := range m.Owners {
		p.byOwner[owner.UID] = append(p.byOwner[owner.UID], e.record)
		if p.ownerKinds[owner.Kind]++; p.ownerKinds[owner.Kind] == 1 {
			p.ownerKindChanges++
		}
	}
	if old, found := p.byName[m.Name]; found {
		c.unindex(p, old)
	}
	p.byName[m.Name] = e.record

	if e.err != nil {
		c.unreadable++
		set(&p.unreadable, e.record, e.err)
	}
	if e.nameOnly {
		set(&p.nameOnly, e.record, e.err)
	}
	if e.excess > 0 {
		p.totalExcess += e.excess
		set(&p.excess, e.record, e.excess)
	}
}

func set[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func (c *contents[R]) drop(namespace, name string) {
	if old, found := c.get(namespace, name); found {
		p := c.namespaces[namespace]
		c.unindex(p, old.record)
		if delete(p.byName, name); len(p.byName) == 0 {
			delete(c.namespaces, namespace)
		}
	}
}

func (c *contents[R]) unindex(p *partition[R], record R) {
	m := c.keysOf(record)
	c.count--
	remove(p.byLabels, m.Labels, record)
	for _, owner := range m.Owners {
		remove(p.byOwner, owner.UID, record)
		if p.ownerKinds[owner.Kind]--; p.ownerKinds[owner.Kind] == 0 {
			delete(p.ownerKinds, owner.Kind)
			p.ownerKindChanges++
		}
	}
	if p.unreadable[record] != nil {
		c.unreadable--
	}
	p.totalExcess -= p.excess[record]
	delete(p.unreadable, record)
	delete(p.nameOnly, record)
	delete(p.excess, record)
}

func remove[K, R comparable](index map[K][]R, key K, record R) {
	at := slices.Index(index[key], record)
	if index[key] = slices.Delete(index[key], at, at+1); len(index[key]) == 0 {
		delete(index, key)
	}
}

// readable takes the unreadable objects out of a list. It returns the fault of one of
// them, or of an object that may belong in the list.
func (p *partition[R]) readable(records []R) (_ []R, err error) {
	if len(p.unreadable) == 0 {
		return records, nil
	}
	err = anyOf(p.nameOnly)
	records = slices.DeleteFunc(records, func(record R) bool {
		if err == nil {
			err = p.unreadable[record]
		}
		return p.unreadable[record] != nil
	})
	return records, err
}

func (c *contents[R]) anyUnreadable() error {
	if c.unreadable == 0 {
		return nil
	}
	for _, p := range c.namespaces {
		if err := anyOf(p.unreadable); err != nil {
			return err
		}
	}
	return nil
}

func anyOf[R comparable](faults map[R]error) error {
	for _, err := range faults {
		return err
	}
	return nil
}
