package kube

import "slices"

// column is a slice that is filled again and again, mostly with what it held before.
// It uses the memory of the one before, which others may be reading, until an item differs.
type column[E comparable] struct {
	items []E
	// borrowed says that items must not be written, and that the items of the one before fill its capacity.
	borrowed bool
}

// again returns an empty column that borrows from c.
func (c column[E]) again() column[E] { return column[E]{slices.Clip(c.items)[:0], true} }

func (c *column[E]) add(items ...E) {
	if c.borrowed {
		before := c.items[len(c.items):cap(c.items)]
		if len(items) <= len(before) && slices.Equal(items, before[:len(items)]) {
			c.items = c.items[:len(c.items)+len(items)]
			return
		}
		c.items, c.borrowed = append(make([]E, 0, withRoom(cap(c.items))), c.items...), false
	}
	c.items = append(c.items, items...)
}

// trim gives back the memory that a column grew by, or no longer needs.
func (c *column[E]) trim() {
	if c.borrowed && len(c.items) < cap(c.items) || cap(c.items) > withRoom(withRoom(len(c.items))) {
		c.items, c.borrowed = slices.Clone(c.items), false
	}
}

// withRoom allows for a few more pods than last time.
func withRoom(length int) int { return length + length/32 }
