package keda

import (
	"cmp"
	"time"
)

// Polling returns pollingInterval, or its default.
func (s *Settings) Polling() time.Duration {
	return time.Duration(*cmp.Or(s.PollingInterval, new(int32(30)))) * time.Second
}
