package backend

import (
	"slices"
	"time"
)

// slotsPerSync bounds the polls that are remembered. Those in one slot count as one.
const slotsPerSync = 100

// syncs predicts when HPAs will next poll a read.
//
// An HPA polls one sync period after it last did, or a little later. KEDA's own polls
// look the same, but seldom have that period, and no replica count waits for them.
type syncs struct {
	period time.Duration
	// polls are those of about the last period, and expected those of the next. Both are in order.
	polls, expected []time.Time
}

// polled notes a poll, and reports whether another is now expected.
func (s *syncs) polled(now time.Time) bool {
	if n := len(s.polls); n > 0 && now.Sub(s.polls[n-1]) <= s.period/slotsPerSync {
		return false
	}
	s.polls = slices.DeleteFunc(s.polls, func(at time.Time) bool { return now.Sub(at) > longest(s.period) })
	s.expected = slices.DeleteFunc(s.expected, func(at time.Time) bool { return !at.After(now) })
	repeats := len(s.polls) > 0 && now.Sub(s.polls[0]) >= s.period-s.period/slotsPerSync
	s.polls = append(s.polls, now)
	// With nothing better to go by, any poll may be an HPA's.
	if !repeats && len(s.expected) > 0 {
		return false
	}
	s.expected = append(s.expected, now.Add(s.period))
	return true
}

// next returns the first poll that is expected at or after a time.
func (s *syncs) next(from time.Time) (time.Time, bool) {
	if at, _ := slices.BinarySearchFunc(s.expected, from, time.Time.Compare); at < len(s.expected) {
		return s.expected[at], true
	}
	return time.Time{}, false
}
