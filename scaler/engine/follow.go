package engine

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/stack"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/wake"
)

const (
	// settleTime folds a burst of events, such as a rollout, into few readings. The
	// first event after a quiet spell is read at once.
	settleTime = 100 * time.Millisecond
	// longestRetry is the most time between two readings of a failing trigger.
	longestRetry = time.Minute
)

// Follow calls activated if the trigger is active now, and each time that it turns
// active, until ctx ends or activated fails. A good reading is repeated only when its
// data has changed. A fault does not end it, and never wakes a target. While the
// target runs, activated is repeated for as long as the fault lasts: see keepAlive.
// Past a limit of the caller's namespace, it returns ResourceExhausted at once.
func (e *Engine) Follow(ctx context.Context, caller source.Caller, activated func() error) error {
	return e.FollowUntil(ctx, nil, caller, activated)
}

// FollowUntil is Follow that also ends when stop is closed. It spares each stream a context of its own.
func (e *Engine) FollowUntil(ctx context.Context, stop <-chan struct{}, caller source.Caller, activated func() error) error {
	s := &stream{Engine: e, ctx: ctx, activated: activated, ended: make(chan error, 1)}
	if err := stack.Aside(func() error { return s.open(caller) }); err != nil {
		return err
	}
	select {
	case err := <-s.ended:
		return err
	case <-ctx.Done():
	case <-stop:
	}
	s.ending.Store(true)
	s.wakeUp()
	return <-s.ended
}

// stream is one call of Follow. Its work is done in turns in its namespace's line, so
// that the caller's goroutine, which may wait for days, keeps a small stack.
type stream struct {
	*Engine
	ctx       context.Context //nolint:containedctx // It is the life of the stream.
	activated func() error
	trigger   *trigger
	line      *line
	waiter    *wake.Waiter
	timer     *time.Timer

	// wakes is above 0 while the stream is in line or has its turn, and above 1 if it needs another.
	wakes  atomic.Int64
	ending atomic.Bool
	ended  chan error

	// Only a turn uses these.
	purpose   backend.Purpose
	wasActive bool
	alive     keepAlive
	pause     time.Duration
	settled   time.Time
}

func (s *stream) open(caller source.Caller) (err error) {
	s.trigger = s.lookUp(caller)
	if s.line, err = s.triggers.openStream(s.trigger); err != nil {
		return s.refuseStream(s.ctx, s.trigger, err, s.activated)
	}
	s.metrics.streams.Inc()
	wakeUp := s.wakeUp
	s.waiter, s.timer = wake.NewWaiterFunc(wakeUp), time.AfterFunc(longestRetry, wakeUp)
	wakeUp()
	return nil
}

func (s *stream) wakeUp() {
	if s.wakes.Add(1) == 1 {
		s.line.add(s.turn)
	}
}

func (s *stream) turn() {
	s.wakes.Store(1)
	s.waiter.Reset()
	s.timer.Stop()
	if wait := time.Until(s.settled); s.ending.Load() {
		s.end(nil)
		return
	} else if wait > 0 {
		s.timer.Reset(wait)
	} else if err := s.read(); err != nil {
		s.end(err)
		return
	}
	if !s.wakes.CompareAndSwap(1, 0) {
		s.line.add(s.turn)
	}
}

func (s *stream) end(err error) {
	s.waiter.Reset()
	s.timer.Stop()
	s.triggers.closeStream(s.trigger)
	s.metrics.streams.Dec()
	s.ended <- err
}

// read makes one reading, pushes if it must, and signs up for the next.
func (s *stream) read() (err error) {
	defer fault.Recover(&err)
	t := s.trigger
	t.changed.Add(struct{}{}, s.waiter)
	// A reading has its own deadline. As a child of the stream's context, it would leave a map there for good.
	result, failure := s.observed(context.WithoutCancel(s.ctx), t, interest{s.waiter, s.purpose})
	s.settled = time.Now().Add(settleTime)
	if failure != nil {
		return s.failed()
	}
	push := result.Active && !s.wasActive
	if s.wasActive, s.pause = result.Active, 0; push {
		if err := s.activated(); err != nil {
			return err
		}
	}
	s.alive.succeeded(s.ctx, s.readerFor(t.caller.Namespace, interest{}), t, result.Active)
	if result.Active || !s.alive.mayStop() {
		s.purpose = backend.Ordinary
	} else if s.purpose != backend.Waking {
		s.purpose = backend.Waking
		s.wakeUp() // The backends learn of it from the next reading.
	}
	return nil
}

func (s *stream) failed() error {
	s.wasActive = false
	push, next := s.alive.failed(s.ctx, s.readerFor(s.trigger.caller.Namespace, interest{waiter: s.waiter}), s.trigger)
	// Some faults end with no event: a limit has room again, or a CRD has moved to another version.
	if s.trigger.problem == nil {
		s.pause = max(s.config.Freshness.Failure, min(2*s.pause, longestRetry))
		next = min(cmp.Or(next, s.pause), s.pause)
	}
	if next > 0 {
		s.timer.Reset(next)
	}
	if push {
		return s.activated()
	}
	return nil
}

// refuseStream keeps a failing trigger's running target alive, as the stream would
// have. KEDA asks again within a minute, so one push each time is enough.
func (e *Engine) refuseStream(ctx context.Context, t *trigger, refusal error, activated func() error) error {
	e.noteRefusal(ctx, t, refusal)
	if last := t.logged.Load(); t.problem == nil && (last == nil || last.class == "") {
		return refusal
	}
	ctx, cancel := context.WithCancel(ctx)
	cancel() // A refusal waits for no watch.
	if push, _ := new(keepAlive).failed(ctx, e.readerFor(t.caller.Namespace, interest{}), t); push {
		return cmp.Or(activated(), refusal)
	}
	return refusal
}
