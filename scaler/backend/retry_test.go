package backend_test

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/wake"
)

// expectWaits allows each gap between fetches its jitter.
func (r *rig) expectWaits(key string, seconds ...int) {
	r.Helper()
	fetches := r.fetched(key)
	if len(fetches) <= len(seconds) {
		r.Fatalf("only %d fetches", len(fetches))
	}
	for i, wait := range seconds {
		want := time.Duration(wait) * time.Second
		if gap := fetches[i+1].Sub(fetches[i]); gap < want || gap > want+want/10 {
			r.Errorf("wait %d was %s, want %s", i+1, gap, want)
		}
	}
}

func TestAFailingReadBacksOff(t *testing.T) {
	down := fault.Down("down")
	for name, c := range map[string]struct {
		failure error
		delay   time.Duration
		waits   []int
	}{
		"unreachable":            {down, 0, []int{5, 10, 15, 15}},
		"refused":                {fault.Invalid("wrong"), 0, []int{15, 15}},
		"costly":                 {backend.Costly(down), 0, []int{15, 30, 60, 60}},
		"too large":              {backend.Costly(fault.OverLimit("large")), 0, []int{15, 30, 60, 60}},
		"timed out":              {nil, time.Hour, []int{10 + 15, 10 + 30, 10 + 60, 10 + 60}},
		"asked to wait":          {backend.RetryAfter(down, 2*time.Minute), 0, []int{120, 120}},
		"asked to wait a little": {backend.RetryAfter(backend.Costly(down), time.Second), 0, []int{15, 30}},
		"asked to wait a year":   {backend.RetryAfter(down, 365*24*time.Hour), 0, []int{300}},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				r.queue = backend.NewQueue(8)
				r.behave(c.delay, c.failure)
				_, _ = r.get(backend.Asker{Namespace: "a"}, "key")
				time.Sleep(9 * time.Minute)
				r.expectWaits("key", c.waits...)
			})
		})
	}
}

func TestASuccessEndsTheBackoff(t *testing.T) {
	run(t, func(r *rig) {
		r.behave(0, backend.Costly(fault.Down("busy")))
		r.expect("a", "key", fault.Unavailable)
		time.Sleep(20 * time.Second)
		r.behave(0, nil)
		time.Sleep(31 * time.Second)
		r.behave(0, fault.Down("down"))
		time.Sleep(time.Minute)
		r.expectWaits("key", 15, 30, 15, 5)
	})
}

func TestAnOutageThatEndsInTimeIsNeverSeen(t *testing.T) {
	for _, failure := range []error{fault.Down("down"), backend.Costly(fault.Down("busy"))} {
		for outage := 1; outage < 55; outage++ {
			run(t, func(r *rig) {
				r.expect("a", "key", "")
				r.behave(0, failure)
				for second := range 120 {
					if second == outage {
						r.behave(0, nil)
					}
					time.Sleep(time.Second)
					r.expect("a", "key", "")
				}
			})
		}
	}
}

func TestAWaitDoesNotKeepAnAnswerFresh(t *testing.T) {
	run(t, func(r *rig) {
		r.expect("a", "key", "")
		r.behave(0, backend.RetryAfter(fault.Down("busy"), 2*time.Minute))
		time.Sleep(maxAge)
		stream := backend.Asker{Namespace: "a", Waiter: wake.NewWaiter()}
		if _, err := r.get(stream, "key"); err != nil {
			r.Fatal(err)
		}
		select {
		case <-stream.Waiter.Woken():
		case <-time.After(longest + 1):
			r.Error("the stream was not told that its answer has expired")
		}
		time.Sleep(time.Nanosecond)
		_, err := r.get(stream, "key")
		if fault.ClassOf(err) != fault.Unavailable {
			r.Fatalf("got %v past the bound", err)
		}

		r.behave(0, nil)
		time.Sleep(90 * time.Second)
		if want := "busy; the next try is at " + r.fetched("key")[2].UTC().Format(time.RFC3339); err.Error() != want {
			r.Errorf("got %q, want %q", err, want)
		}
		r.expect("a", "key", "")
	})
}

func TestOneReadsWaitIsItsOwn(t *testing.T) {
	run(t, func(r *rig) {
		r.queue = backend.NewQueue(8)
		r.behave(0, backend.RetryAfter(backend.Costly(fault.Down("busy")), 2*time.Minute))
		r.expect("a", "bad", fault.Unavailable)
		r.behave(0, nil)
		r.expect("b", "good", "")
		time.Sleep(time.Minute)
		r.expectGaps("good", refresh, longest)
	})
}

func TestAReadStopsDuringALongWait(t *testing.T) {
	run(t, func(r *rig) {
		cfg := config.Default()
		cfg.Freshness.Idle = time.Minute
		r.reader = backend.NewReader(r.Context(), cfg.Freshness, cfg.Limits)
		r.behave(0, backend.RetryAfter(fault.Down("busy"), time.Hour))
		r.expect("a", "key", fault.Unavailable)
		r.behave(0, nil)
		time.Sleep(time.Minute + longest)
		r.expect("a", "key", "")
	})
}

func TestParseRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := func(wait time.Duration) string { return time.Now().Add(wait).UTC().Format(http.TimeFormat) }
		for header, want := range map[string]time.Duration{
			"120": 2 * time.Minute, in(90 * time.Second): 90 * time.Second, strings.Repeat("9", 30): (1<<32 - 1) * time.Second,
			"": 0, "0": 0, "-1": 0, "1.5": 0, "soon": 0, in(-time.Hour): 0,
		} {
			if got := backend.ParseRetryAfter(header); got != want {
				t.Errorf("%q: got %s, want %s", header, got, want)
			}
		}
	})
}
