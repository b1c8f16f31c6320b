package engine

import (
	"sync"
	"time"
)

// patience is how long one job may hold up a line.
const patience = time.Millisecond

// line runs the readings of one namespace's streams in turn. One event can wake thousands
// of streams, and a goroutine for each would take their stacks' memory all at once.
type line struct {
	mu      sync.Mutex
	jobs    []func()
	running bool
}

func (l *line) add(job func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.jobs = append(l.jobs, job)
	if !l.running {
		l.running = true
		go l.run()
	}
}

// run hands the line over to a new goroutine if a job is slow, as when it waits for a first read.
func (l *line) run() {
	for job := l.next(); job != nil; job = l.next() {
		relief := time.AfterFunc(patience, l.run)
		if job(); !relief.Stop() {
			return
		}
	}
}

func (l *line) next() (job func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.jobs) == 0 {
		l.jobs, l.running = nil, false
		return nil
	}
	job, l.jobs[0], l.jobs = l.jobs[0], nil, l.jobs[1:]
	return job
}
