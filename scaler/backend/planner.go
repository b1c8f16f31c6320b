package backend

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/wake"
)

// Purpose is why a trigger is read.
type Purpose uint8

const (
	// Ordinary keeps a read at its Refresh.
	Ordinary Purpose = iota
	// Polling has a fetch end just before the HPA's next sync.
	Polling
	// Waking is for a stream that may have to wake its target. It keeps a read at its MinRefresh.
	Waking
	// Standby only keeps a read's answer from expiring, in case KEDA turns to this replica.
	Standby
)

const (
	// A fetch is meant to end this long before a poll.
	pollMargin = 200 * time.Millisecond
	// Fetches come early only while they keep the backend busy for at most a fifth of the time.
	restPerFetch = 5
	// On standby, fetches are up to this many refreshes apart.
	standbyRefreshes = 3
	// resumeWait is how long polls wait for the first fetch after standby. A reading may need three.
	resumeWait = 30 * time.Millisecond
)

// planner decides when a read fetches. Polls never wait for a fetch, so an answer is
// only as fresh as the last one was well timed.
type planner struct {
	schedule
	freshness config.Freshness
	// changed receives when next may have moved.
	changed chan struct{}
	// resumed, unless nil, is done when the first fetch after standby has ended.
	resumed atomic.Pointer[wake.First]

	mu    sync.Mutex
	pacer pacer
	syncs syncs
	// called is when an asker was last not on standby.
	called time.Time
	// waking says that a stream has waited to wake its target since the last fetch began.
	waking bool

	// These describe the last fetch. took is the longest of the recent ones.
	started time.Time
	took    time.Duration
	failed  bool
	// standby says that the wait since then is longer than it would be for KEDA.
	standby bool
	// The next fetch starts between these two. forPoll says that it is timed for a poll.
	earliest, due time.Time
	forPoll       bool
}

func newPlanner(when schedule, freshness config.Freshness) *planner {
	return &planner{
		schedule: when, freshness: freshness, changed: make(chan struct{}, 1),
		pacer: pacer{failure: freshness.Failure}, syncs: syncs{period: freshness.HPASync},
	}
}

func (p *planner) asked(purpose Purpose) {
	if purpose == Standby {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.called = time.Now()
	changed := p.standby
	if p.standby {
		if p.due, p.standby = p.earliest, false; !p.called.Before(p.due) {
			p.resumed.Store(wake.NewFirst(resumeWait))
		}
	}
	if p.minRefresh < p.refresh {
		changed = changed || purpose == Waking && !p.waking
		changed = purpose == Polling && p.syncs.polled(p.called) || changed
		p.waking = p.waking || purpose == Waking
	}
	if changed {
		select {
		case p.changed <- struct{}{}:
		default:
		}
	}
}

// fetching notes the start of a fetch. It returns what polls wait on, if they do.
func (p *planner) fetching() (started time.Time, resumed *wake.First) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.started, p.waking, p.standby = time.Now(), false, false
	return p.started, p.resumed.Load()
}

// fetched notes the end of a fetch, and returns when the next is due. expires is when
// the last good answer goes out of use.
func (p *planner) fetched(expires time.Time, maxRetryAfter time.Duration, err error) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failed, p.standby = err != nil, time.Since(p.called) > p.freshness.Idle && !isSlowedDown(err)
	p.took = max(time.Since(p.started), p.took/2)
	p.pacer.refresh, p.pacer.maxRetryAfter = p.refresh, maxRetryAfter
	if p.standby {
		p.pacer.refresh = p.standbyRefresh()
	}
	p.due = p.pacer.next(p.started, expires, err)
	if p.forPoll && !p.standby && !p.failed {
		p.due = p.started.Add(p.refresh) // Without jitter, it is also in time for a caller that polls half as often.
	}
	p.earliest = p.started.Add(min(p.refresh, jittered(max(p.minRefresh, restPerFetch*p.took))))
	return p.due
}

// standbyRefresh has the next fetch end before the answer, or a sample in it, is too old to use.
func (p *planner) standbyRefresh() time.Duration {
	usable := (p.maxAge - p.took) / 4 * 3
	if p.dated {
		usable = (p.maxAge - p.took) / 2 // The rest is for the age that a sample has when it is fetched.
	}
	return max(p.refresh, min(standbyRefreshes*p.refresh, usable))
}

// next returns when to fetch. After a failure, nobody's hurry shortens the wait.
func (p *planner) next() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.forPoll = false
	if p.failed {
		return p.due
	}
	if p.waking {
		return p.earliest
	}
	lead := p.took + p.took/2 + pollMargin
	poll, expected := p.syncs.next(p.earliest.Add(lead))
	// A fetch that is due anyway waits for a poll that is about to come, within its jitter.
	if start := poll.Add(-lead); expected && p.due.After(p.earliest) && !start.After(p.started.Add(longest(p.refresh))) {
		p.forPoll = true
		return start
	}
	return p.due
}
