package engine

import (
	"cmp"
	"context"
	"time"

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
	t := e.lookUp(caller)
	closeStream, err := e.triggers.openStream(t)
	if err != nil {
		return e.refuseStream(ctx, t, err, activated)
	}
	defer closeStream()
	waiter := wake.NewWaiter()
	defer waiter.Reset()
	e.metrics.streams.Inc()
	defer e.metrics.streams.Dec()

	var alive keepAlive
	for wasActive, pause := false, time.Duration(0); ; {
		waiter.Reset()
		result, err := e.observed(ctx, t, waiter)
		push := result.Active && !wasActive
		wasActive = result.Active
		var retry, nextPush <-chan time.Time
		if err != nil {
			push, nextPush = alive.failed(ctx, e.readerFor(t.caller.Namespace, waiter), t)
		}
		if push {
			if err := activated(); err != nil {
				return err
			}
		}
		if err == nil {
			t.failed.Add(struct{}{}, waiter)
			alive.succeeded(ctx, e.readerFor(t.caller.Namespace, nil), t, result.Active)
		}

		// Some faults end with no event: a limit has room again, or a CRD has moved to another version.
		if err == nil || t.problem != nil {
			pause = 0
		} else {
			pause = max(e.config.Freshness.Failure, min(2*pause, longestRetry))
			retry = time.After(pause)
		}
		settled := time.Now().Add(settleTime)
		select {
		case <-ctx.Done():
			return nil
		case <-waiter.Woken():
		case <-retry:
		case <-nextPush:
		}
		time.Sleep(time.Until(settled))
	}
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
	if push, _ := new(keepAlive).failed(ctx, e.readerFor(t.caller.Namespace, nil), t); push {
		return cmp.Or(activated(), refusal)
	}
	return refusal
}
