package metricsapi

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/farscale/farscale/scaler/config"
)

const (
	// podsPerRequest is a request's own cost, in pods listed.
	podsPerRequest = 100
	// bytesPerSample leaves room for a pod's labels, which its sample repeats.
	bytesPerSample = 2 << 10
)

// podScope chooses between one read per namespace and one for the cluster.
type podScope struct {
	wide atomic.Bool

	mu          sync.Mutex
	lastAsked   map[string]time.Time
	chosen      time.Time
	narrowUntil time.Time
}

func (s *podScope) avoidWide(period time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.narrowUntil = time.Now().Add(period)
	s.wide.Store(false)
}

// choose reports whether the namespaces asked for lately are cheaper to read
// together with all the others.
func (s *podScope) choose(namespace string, pods PodCounts, freshness config.Freshness, limits config.Limits) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lastAsked == nil {
		s.lastAsked = map[string]time.Time{}
	}
	now := time.Now()
	_, known := s.lastAsked[namespace]
	s.lastAsked[namespace] = now
	if known && now.Sub(s.chosen) < freshness.Metrics.Refresh {
		return s.wide.Load()
	}

	maps.DeleteFunc(s.lastAsked, func(_ string, asked time.Time) bool { return now.Sub(asked) > freshness.Idle })
	separately := 0
	for asked := range s.lastAsked {
		separately += podsPerRequest + pods.SizeOf(asked)
	}
	if s.wide.Load() {
		separately += separately / 4 // Each switch drops the last answer, so a pod more or less must not cause one.
	}
	all := pods.Size()
	s.wide.Store(podsPerRequest+all < separately && all*bytesPerSample <= int(limits.Answer) && !now.Before(s.narrowUntil))
	s.chosen = now
	return s.wide.Load()
}
