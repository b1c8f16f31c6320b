package target

import (
	"slices"
	"sync"
	"time"
)

// Departures remembers how many pods were Ready at a trigger's recent readings. A pod's sample
// goes with the pod, and the others' samples show its load only once they have been taken again.
// The zero value remembers nothing yet. It is safe for concurrent use.
type Departures struct {
	mu    sync.Mutex
	ready int
	falls []fall
}

// fall is a reading that found fewer Ready pods than the one before.
type fall struct {
	at   time.Time
	from int
}

// Note records the number of Ready pods, and forgets what is older than any usable sample.
func (d *Departures) Note(now time.Time, ready int, maxSampleAge time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	fell := ready < d.ready
	d.falls = slices.DeleteFunc(d.falls, func(f fall) bool { return now.Sub(f.at) > maxSampleAge || fell && f.from <= d.ready })
	if fell {
		d.falls = append(d.falls, fall{now, d.ready})
	}
	d.ready = ready
}

// Since returns how many more pods than now may have been Ready at or after a time.
func (d *Departures) Since(then time.Time) (pods int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, f := range d.falls {
		if !f.at.Before(then) {
			pods = max(pods, f.from-d.ready)
		}
	}
	return pods
}
