package engine

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/farscale/farscale/internal/fixture"
	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

// queried is an engine whose every trigger has a background read of its own, of one value.
type queried struct {
	*Engine
	value atomic.Int64

	mu      sync.Mutex
	fetches map[string]int
}

func newQueried(t *testing.T, objects ...string) *queried {
	t.Helper()
	cfg, q := config.Default(), &queried{fetches: map[string]int{}}
	reads, cadence := backend.NewReader(t.Context(), cfg.Freshness, cfg.Limits), cfg.Freshness.Prometheus
	read := func(ctx context.Context, request *source.Request) (float64, error) {
		name := request.Caller.Name
		answer, err := backend.Get(ctx, reads, request.Cluster.Asker, backend.Read[float64]{
			Backend: "test", Key: name, Refresh: cadence.Refresh, MinRefresh: cadence.Shortest(), MaxAge: cadence.MaxAge,
			Fetch: func(context.Context) (float64, error) {
				q.mu.Lock()
				defer q.mu.Unlock()
				q.fetches[name]++
				return float64(q.value.Load()), nil
			},
		})
		return answer.Value, err
	}
	q.Engine = New(t.Context(), sourcetest.View(t, objects...), cfg, map[string]source.Source{"scripted": scripted{read: read}}, slog.New(slog.DiscardHandler))
	return q
}

// fetchesIn returns each trigger's fetches over a period.
func (q *queried) fetchesIn(period time.Duration) map[string]int {
	take := func() map[string]int {
		q.mu.Lock()
		defer q.mu.Unlock()
		counted := q.fetches
		q.fetches = map[string]int{}
		return counted
	}
	take()
	time.Sleep(period)
	return take()
}

func scriptedCaller(name string) source.Caller {
	return source.Caller{Namespace: "default", Name: name, Metadata: keys{"source": "scripted"}}
}

func TestOnlyAStreamThatMayWakeItsTargetReadsOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueried(t,
			fixture.ScaledObject{Name: "sleeps", Triggers: []string{pushTrigger}}.String(),
			fixture.ScaledObject{Name: "runs", Spec: "minReplicaCount: 1", Triggers: []string{pushTrigger}}.String())
		pushed := make(chan time.Time, 10)
		go func() { _ = q.Follow(t.Context(), scriptedCaller("runs"), func() error { return nil }) }()
		go func() {
			_ = q.Follow(t.Context(), scriptedCaller("sleeps"), func() error { pushed <- time.Now(); return nil })
		}()
		for range 5 {
			q.value.Store(0)
			time.Sleep(20 * time.Second)
			if got := q.fetchesIn(time.Minute); got["sleeps"] < 18 || got["sleeps"] > 20 || got["runs"] > 4 {
				t.Errorf("idle, they made these fetches in a minute: %v", got)
			}
			q.value.Store(1)
			if loaded := time.Now(); (<-pushed).Sub(loaded) > 3400*time.Millisecond {
				t.Errorf("the push came %s after the load", time.Since(loaded))
			}
			if got := q.fetchesIn(time.Minute); got["sleeps"] > 5 {
				t.Errorf("active, they made these fetches in a minute: %v", got)
			}
		}
	})
}

// An active stream skips early fetches, so it could miss a short lull in which KEDA stops the target.
func TestAStreamPushesAgainAfterALullThatOnlyAPollSaw(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var value, pushes atomic.Int32
		value.Store(1)
		e := scriptedEngine(t, 1, func(context.Context, *source.Request) (float64, error) { return float64(value.Load()), nil })
		go func() { _ = e.Follow(t.Context(), scriptedCaller("s0"), func() error { pushes.Add(1); return nil }) }()
		for _, next := range []int32{0, 1} {
			time.Sleep(time.Second)
			value.Store(next)
			_, _ = e.Read(t.Context(), scriptedCaller("s0"))
		}
		if time.Sleep(time.Second); pushes.Load() != 2 {
			t.Errorf("%d pushes, want 2", pushes.Load())
		}
	})
}

func TestAStreamThatWaitsHoldsUpItsNamespaceOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const slow = 100
		e := scriptedEngine(t, 0, func(ctx context.Context, request *source.Request) (float64, error) {
			if request.Caller.Name != "quick" {
				<-ctx.Done()
			}
			return 1, nil
		})
		ctx, hangUp := context.WithCancel(t.Context())
		var streams sync.WaitGroup
		defer streams.Wait()
		defer hangUp()
		for i := range slow {
			streams.Go(func() { _ = e.Follow(ctx, scriptedCaller(fmt.Sprint("slow-", i)), func() error { return nil }) })
		}
		synctest.Wait()
		for namespace, most := range map[string]time.Duration{"other": 0, "default": slow * patience} {
			caller, opened := scriptedCaller("quick"), time.Now()
			caller.Namespace = namespace
			_ = e.Follow(ctx, caller, func() error { return context.Canceled })
			if waited := time.Since(opened); waited > most {
				t.Errorf("the push in namespace %s came after %s, want at most %s", namespace, waited, most)
			}
		}
	})
}

func TestIsActiveSharesOnlyTheActiveReadingJustBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var value float64
		var failure error
		e := scriptedEngine(t, 1, func(context.Context, *source.Request) (float64, error) { return value, failure })
		poll := func(v float64, err error) {
			value, failure = v, err
			_, _ = e.Read(t.Context(), scriptedCaller("s0"))
		}
		expect := func(when string, want bool, class fault.Class) {
			t.Helper()
			if got, err := e.Active(t.Context(), scriptedCaller("s0")); got != want || fault.ClassOf(err) != class {
				t.Errorf("%s: got %t and %v", when, got, err)
			}
		}
		poll(1, nil)
		value = 0
		expect("straight after a value", true, "")
		expect("a second time", false, "")
		poll(1, nil)
		value = 0
		time.Sleep(sameEvaluation)
		expect("later", false, "")
		poll(0, nil)
		value = 1
		expect("after no load", true, "")
		poll(1, nil)
		poll(1, fault.Down("down"))
		expect("after a fault", false, fault.Unavailable)
	})
}

func TestAStandbyKeepsReadsForWhatKEDAWouldCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueried(t,
			fixture.ScaledObject{Name: "object", Triggers: []string{pushTrigger}}.String(),
			fixture.ScaledObject{Name: "paused", Metadata: "annotations: {autoscaling.keda.sh/paused: 'true'}", Triggers: []string{pushTrigger}}.String(),
			"---\n{apiVersion: keda.sh/v1alpha1, kind: ScaledJob, metadata: {name: job}, spec: {triggers: ["+pushTrigger+"]}}\n")
		q.Warm(t.Context())
		go q.StayWarm(t.Context())
		time.Sleep(time.Hour)
		// A replica in use makes 40.
		if got := q.fetchesIn(10 * time.Minute); len(got) != 2 || min(got["object"], got["job"]) < 12 || max(got["object"], got["job"]) > 14 {
			t.Errorf("the fetches of ten minutes were %v", got)
		}
		q.value.Store(7)
		time.Sleep(4 * time.Second)
		if result, err := q.Read(t.Context(), scriptedCaller("object")); err != nil || result.Value != 7 {
			t.Errorf("the first call got %v and %v", result.Value, err)
		}
	})
}

func TestATriggerThatKeepsLoadingLeavesTheOthersWarm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var readings, passes atomic.Int32
		e := scriptedEngine(t, 2, func(_ context.Context, request *source.Request) (float64, error) {
			if request.Caller.Name == "s0" {
				passes.Add(1)
				return 0, fault.Down("its backend %w", backend.ErrPending)
			}
			readings.Add(1)
			return 1, nil
		})
		go e.StayWarm(t.Context())
		time.Sleep(e.config.Freshness.Idle - time.Second)
		if got := readings.Load(); got != roundsPerIdle {
			t.Errorf("the other trigger was read %d times, want %d", got, roundsPerIdle)
		}
		if got, want := passes.Load(), int32(e.config.Freshness.Idle/e.config.Freshness.Failure); got != want {
			t.Errorf("%d passes over the triggers, want %d", got, want)
		}
	})
}

func TestOnlyTriggersThatKEDAHasLeftAreReadToStayWarm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var onStandby atomic.Int32
		e := scriptedEngine(t, 1, func(_ context.Context, request *source.Request) (float64, error) {
			if request.Cluster.Asker.Purpose == backend.Standby {
				onStandby.Add(1)
			}
			return 1, nil
		})
		e.Warm(t.Context())
		go e.StayWarm(t.Context())
		for range 20 {
			_, _ = e.Read(t.Context(), scriptedCaller("s0"))
			time.Sleep(29 * time.Second)
		}
		if got := onStandby.Swap(0); got != 1 {
			t.Errorf("%d readings beside KEDA's, want only the first", got)
		}
		if time.Sleep(10 * time.Minute); onStandby.Load() < 8 {
			t.Errorf("%d readings in ten minutes without KEDA, want about one a minute", onStandby.Load())
		}
	})
}
