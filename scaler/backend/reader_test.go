package backend_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/wake"
)

const (
	refresh, minRefresh = 15 * time.Second, 3 * time.Second
	// longest is a refresh with all its jitter.
	longest = refresh + refresh/10
	maxAge  = time.Minute
)

// rig is a Reader before a backend that answers with the number of the fetch.
// synctest fails any test that leaves a goroutine behind.
type rig struct {
	*testing.T
	reader     *backend.Reader
	queue      *backend.Queue
	minRefresh time.Duration

	mu      sync.Mutex
	fetches map[string][]time.Time
	delay   time.Duration
	failure error
	size    int
}

func run(t *testing.T, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		cfg := config.Default()
		cfg.Limits.ReadsPerNamespace, cfg.Limits.Reads = 3, 5
		test(&rig{T: t, reader: backend.NewReader(t.Context(), cfg.Freshness, cfg.Limits), fetches: map[string][]time.Time{}})
	})
}

func (r *rig) behave(delay time.Duration, failure error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.delay, r.failure = delay, failure
}

func (r *rig) fetched(key string) []time.Time {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.fetches[key]
}

func (r *rig) get(asker backend.Asker, key string) (backend.Answer[int], error) {
	return backend.Get(r.Context(), r.reader, asker, backend.Read[int]{
		Backend: "test", Key: key, Refresh: refresh, MinRefresh: r.minRefresh, MaxAge: maxAge, Queue: r.queue, Lane: asker.Namespace,
		Size: func(int) int {
			r.mu.Lock()
			defer r.mu.Unlock()
			return r.size
		},
		Fetch: func(ctx context.Context) (int, error) {
			r.mu.Lock()
			r.fetches[key] = append(r.fetches[key], time.Now())
			number, delay, failure := len(r.fetches[key]), r.delay, r.failure
			r.mu.Unlock()
			select {
			case <-time.After(delay):
				return number, failure
			case <-ctx.Done():
				return 0, ctx.Err()
			}
		},
	})
}

func (r *rig) expect(namespace, key string, want fault.Class) int {
	r.Helper()
	answer, err := r.get(backend.Asker{Namespace: namespace}, key)
	if fault.ClassOf(err) != want {
		r.Fatalf("%s reads %s: got %v (%s), want class %q", namespace, key, err, fault.ClassOf(err), want)
	}
	return answer.Value
}

func (r *rig) expectGaps(key string, least, most time.Duration) {
	r.Helper()
	fetches := r.fetched(key)
	if len(fetches) < 3 {
		r.Fatalf("only %d fetches", len(fetches))
	}
	for i := 1; i < len(fetches); i++ {
		if gap := fetches[i].Sub(fetches[i-1]); gap < least || gap > most {
			r.Errorf("fetch %d came after %s, want %s to %s", i, gap, least, most)
		}
	}
}

func TestAThousandAskersCauseOneFetchPerInterval(t *testing.T) {
	run(t, func(r *rig) {
		r.behave(time.Second, nil)
		var askers sync.WaitGroup
		for i := range 1000 {
			askers.Go(func() {
				for range 20 {
					if _, err := r.get(backend.Asker{Namespace: fmt.Sprint("ns", i%100)}, "key"); err != nil {
						r.Error(err)
					}
					time.Sleep(5 * time.Second)
				}
			})
		}
		askers.Wait()
		r.expectGaps("key", refresh, longest)
	})
}

func TestReadsThatStartTogetherDriftApart(t *testing.T) {
	run(t, func(r *rig) {
		r.expect("a", "one", "")
		r.expect("a", "two", "")
		time.Sleep(longest)
		if r.fetched("one")[1].Equal(r.fetched("two")[1]) {
			r.Error("the second fetches coincide")
		}
	})
}

func TestOnlyTheFirstReadWaits(t *testing.T) {
	for delay, want := range map[time.Duration]fault.Class{2*time.Second - 1: "", 2*time.Second + 1: fault.Unavailable, time.Hour: fault.Unavailable} {
		run(t, func(r *rig) {
			r.behave(delay, nil)
			start := time.Now()
			r.expect("a", "key", want)
			if waited := time.Since(start); waited != min(delay, 2*time.Second) {
				r.Errorf("waited %s for a backend that takes %s", waited, delay)
			}
			for range 60 {
				start = time.Now()
				_, _ = r.get(backend.Asker{Namespace: "b"}, "key")
				if waited := time.Since(start); waited != 0 {
					r.Fatalf("a later read waited %s", waited)
				}
				time.Sleep(time.Second)
			}
		})
	}
}

func TestACallHasTenSeconds(t *testing.T) {
	for delay, want := range map[time.Duration]fault.Class{10*time.Second - 1: "", 10*time.Second + 1: fault.Unavailable} {
		run(t, func(r *rig) {
			r.behave(delay, nil)
			r.expect("a", "key", fault.Unavailable)
			time.Sleep(9 * time.Second)
			r.expect("a", "key", want)
		})
	}
}

func TestTheLastAnswerBridgesAnOutageUpToMaxAge(t *testing.T) {
	for name, delay := range map[string]time.Duration{"refusing": 0, "hanging": time.Hour} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				r.expect("a", "key", "")
				r.behave(delay, fault.Down("down"))
				time.Sleep(maxAge)
				if got := r.expect("a", "key", ""); got != 1 {
					r.Errorf("at the edge got answer %d, want the first", got)
				}
				time.Sleep(time.Nanosecond)
				r.expect("a", "key", fault.Unavailable)

				r.behave(0, nil)
				time.Sleep(longest)
				r.expect("a", "key", "")
			})
		})
	}
}

func TestAVerdictIsNeverBridged(t *testing.T) {
	run(t, func(r *rig) {
		r.expect("a", "key", "")
		r.behave(0, fault.Denied("no"))
		time.Sleep(longest + 1)
		r.expect("a", "key", fault.PermissionDenied)
		r.behave(0, fault.Down("down"))
		time.Sleep(longest)
		r.expect("a", "key", fault.Unavailable)
	})
}

func TestAFailureIsRemembered(t *testing.T) {
	run(t, func(r *rig) {
		r.behave(0, fault.Down("down"))
		for range 300 {
			r.expect("a", "key", fault.Unavailable)
			time.Sleep(100 * time.Millisecond)
		}
		r.expectGaps("key", 5*time.Second, longest)
	})
}

func TestAnIdleReadStopsAndStartsAfresh(t *testing.T) {
	run(t, func(r *rig) {
		idle, start := config.Default().Freshness.Idle, time.Now()
		r.expect("a", "key", "")
		time.Sleep(3 * idle)
		fetches := r.fetched("key")
		if last := fetches[len(fetches)-1].Sub(start); last >= idle || last < idle-longest {
			r.Errorf("the last fetch came after %s, want just under %s", last, idle)
		}
		if got := r.expect("a", "key", ""); got != len(fetches)+1 {
			r.Errorf("got answer %d, want a new one", got)
		}
	})
}

func TestARevokedReadStopsUnlessAnotherNamespaceAsks(t *testing.T) {
	run(t, func(r *rig) {
		var revoked atomic.Bool
		guest := backend.Asker{Namespace: "guest", Revoked: revoked.Load}
		for _, key := range []string{"alone", "shared"} {
			if _, err := r.get(guest, key); err != nil {
				r.Fatal(err)
			}
		}
		r.expect("owner", "shared", "")
		revoked.Store(true)
		time.Sleep(time.Minute)
		if got := len(r.fetched("alone")); got != 1 {
			r.Errorf("%d fetches, want none after the first", got)
		}
		r.expectGaps("shared", refresh, longest)
	})
}

func TestAWaiterIsWokenByARefreshAndByTheEnd(t *testing.T) {
	run(t, func(r *rig) {
		var revoked atomic.Bool
		asker := backend.Asker{Namespace: "a", Waiter: wake.NewWaiter(), Revoked: revoked.Load}
		r.expect("a", "key", "")
		for _, event := range []string{"a refresh", "the end"} {
			synctest.Wait()
			asker.Waiter.Reset()
			if _, err := r.get(asker, "key"); err != nil {
				r.Fatal(err)
			}
			revoked.Store(event == "the end")
			start := time.Now()
			select {
			case <-asker.Waiter.Woken():
				if time.Since(start) < refresh {
					r.Errorf("woken before %s", event)
				}
			case <-time.After(longest + 1):
				r.Errorf("not woken by %s", event)
			}
		}
	})
}

func TestLimitsRefuseOnlyNewcomers(t *testing.T) {
	run(t, func(r *rig) {
		refused := func(namespace, key, limit string) {
			r.Helper()
			_, err := r.get(backend.Asker{Namespace: namespace}, key)
			if fault.ClassOf(err) != fault.ResourceExhausted || !strings.Contains(err.Error(), limit+" ") {
				r.Errorf("%s reads %s: got %v, want a refusal that names %s", namespace, key, err, limit)
			}
		}
		for _, key := range []string{"1", "2", "3"} {
			r.expect("a", key, "")
		}
		refused("a", "4", "limits.readsPerNamespace")
		r.expect("b", "4", "")
		refused("a", "4", "limits.readsPerNamespace")
		r.expect("b", "5", "")
		refused("c", "6", "limits.reads")
		r.expect("c", "1", "")
		r.expect("a", "3", "")
		if len(r.fetched("6")) > 0 {
			r.Error("a refused read was fetched")
		}

		time.Sleep(config.Default().Freshness.Idle + longest)
		for _, key := range []string{"6", "7", "8"} {
			r.expect("a", key, "")
		}
	})
}

func TestReadsEndWithTheReader(t *testing.T) {
	run(t, func(r *rig) {
		ctx, stop := context.WithCancel(r.Context())
		r.reader = backend.NewReader(ctx, config.Default().Freshness, config.Default().Limits)
		r.expect("a", "resting", "")
		r.behave(time.Hour, nil)
		r.expect("a", "fetching", fault.Unavailable)
		stop()
		time.Sleep(time.Minute)
		if got := len(r.fetched("resting")) + len(r.fetched("fetching")); got != 2 {
			r.Errorf("%d fetches, want the first two only", got)
		}
	})
}

func BenchmarkGet(b *testing.B) {
	reader := backend.NewReader(b.Context(), config.Default().Freshness, config.Default().Limits)
	read := backend.Read[int]{Backend: "test", Key: "key", Refresh: refresh, MaxAge: maxAge, Fetch: func(context.Context) (int, error) { return 1, nil }}
	for b.Loop() {
		if _, err := backend.Get(b.Context(), reader, backend.Asker{Namespace: "a"}, read); err != nil {
			b.Fatal(err)
		}
	}
}
