package metricsapi

import (
	"maps"
	"sync"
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
	mu sync.Mutex
	// wide is the way that every namespace should be read.
	wide        bool
	namespaces  map[string]namespaceRead
	chosen      time.Time
	narrowUntil time.Time
}

type namespaceRead struct {
	lastAsked time.Time
	// wide is the way that it is read now.
	wide bool
}

func (s *podScope) avoidWide(period time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wide, s.narrowUntil = false, time.Now().Add(period)
}

func (s *podScope) move(namespace string, wide bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.namespaces[namespace] = namespaceRead{time.Now(), wide}
}

// needs reports whether a namespace is read that way, or is moving to it.
func (s *podScope) needs(namespace string, wide bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.wide == wide || s.namespaces[namespace].wide == wide
}

// choose returns how a namespace is read now, and whether the namespaces asked for
// lately are cheaper to read together with all the others.
func (s *podScope) choose(namespace string, pods PodCounts, freshness config.Freshness, limits config.Limits) (wide, wanted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.namespaces == nil {
		s.namespaces = map[string]namespaceRead{}
	}
	now := time.Now()
	read, known := s.namespaces[namespace]
	s.namespaces[namespace] = namespaceRead{now, read.wide}
	if known && now.Sub(s.chosen) < freshness.Metrics.Refresh {
		return read.wide, s.wide
	}

	maps.DeleteFunc(s.namespaces, func(_ string, read namespaceRead) bool { return now.Sub(read.lastAsked) > freshness.Idle })
	separately := 0
	for asked := range s.namespaces {
		separately += podsPerRequest + pods.SizeOf(asked)
	}
	if s.wide {
		separately += separately / 4 // Each switch reads both ways for a while, so a pod more or less must not cause one.
	}
	all := pods.Size()
	s.wide = podsPerRequest+all < separately && all*bytesPerSample <= int(limits.Answer) && !now.Before(s.narrowUntil)
	s.chosen = now
	return read.wide, s.wide
}
