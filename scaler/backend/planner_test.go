package backend_test

import (
	"context"
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/wake"
)

const (
	hpaSync, kedaPolling = 15 * time.Second, 30 * time.Second
	// A read of a slow backend may not come early, so it takes some syncs to drift into place.
	learning, judged = 7 * time.Minute, 10 * time.Minute
)

// poller makes KEDA's two reading calls again and again, and returns the ages of the answers.
func (r *rig) poller(phase time.Duration, period func() time.Duration) (ages []time.Duration) {
	started := time.Now()
	for time.Sleep(phase); time.Since(started) < learning+judged; time.Sleep(period()) {
		for range 2 {
			asked := time.Now()
			answer, err := r.get(backend.Asker{Namespace: "a", Purpose: backend.Polling}, "key")
			if time.Since(started) < learning {
				continue
			}
			if err != nil || !time.Now().Equal(asked) {
				r.Errorf("a poll waited %s, and got %v", time.Since(asked), err)
			}
			ages = append(ages, time.Since(answer.At))
		}
	}
	return ages
}

// trigger is an HPA, which syncs a little late each time, and KEDA's own polling. It returns the mean age of what the HPA gets.
func (r *rig) trigger(seed uint64) time.Duration {
	random := rand.New(rand.NewPCG(seed, 0))
	below := func(limit time.Duration) time.Duration { return time.Duration(random.Int64N(int64(limit))) }
	var keda sync.WaitGroup
	defer keda.Wait()
	phase := below(kedaPolling)
	keda.Go(func() { r.poller(phase, func() time.Duration { return kedaPolling }) })
	return meanOf(r.poller(below(hpaSync), func() time.Duration { return hpaSync + below(100*time.Millisecond) }))
}

func meanOf(durations []time.Duration) (sum time.Duration) {
	for _, d := range durations {
		sum += d
	}
	return sum / time.Duration(len(durations))
}

// perMinute returns the rate of fetches over the time that is judged.
func (r *rig) perMinute() float64 {
	fetches := r.fetched("key")
	for len(fetches) > 0 && time.Since(fetches[0]) > judged {
		fetches = fetches[1:]
	}
	return float64(len(fetches)) / judged.Minutes()
}

func runEarly(t *testing.T, test func(*rig)) {
	t.Helper()
	run(t, func(r *rig) {
		r.minRefresh = minRefresh
		test(r)
	})
}

func TestAFetchEndsJustBeforeTheHPASyncs(t *testing.T) {
	for seed := range uint64(90) {
		takes := []time.Duration{time.Millisecond, 300 * time.Millisecond, 2 * time.Second}[seed%3]
		runEarly(t, func(r *rig) {
			r.behave(takes, nil)
			if age, most := r.trigger(seed), takes*3/2+500*time.Millisecond; age > most {
				r.Errorf("seed %d: the HPA's answers were %s old, want at most %s", seed, age, most)
			}
			// KEDA's own scaler makes 6.
			if rate := r.perMinute(); rate > 4.5 {
				r.Errorf("seed %d: %v fetches a minute, want about 4", seed, rate)
			}
		})
	}
}

func TestASharedReadIsFreshForAllWithinItsRate(t *testing.T) {
	for _, triggers := range []int{2, 5, 20, 300} {
		runEarly(t, func(r *rig) {
			ages := make([]time.Duration, triggers)
			var all sync.WaitGroup
			for i := range ages {
				all.Go(func() { ages[i] = r.trigger(uint64(i)) })
			}
			all.Wait()
			// At worst, that is half of a jittered minRefresh, and the margin before a poll.
			if age, rate := meanOf(ages), r.perMinute(); age > 1800*time.Millisecond || rate > min(19.5, 6*float64(triggers)) {
				r.Errorf("%d triggers got answers %s old, from %v fetches a minute", triggers, age, rate)
			}
			r.expectGaps("key", minRefresh, longest)
		})
	}
}

// At zero replicas, only KEDA polls.
func TestACallerThatPollsHalfAsOftenGetsFreshAnswers(t *testing.T) {
	runEarly(t, func(r *rig) {
		r.expect("a", "key", "")
		ages := r.poller(7*time.Second, func() time.Duration { return kedaPolling })
		if age, rate := meanOf(ages), r.perMinute(); age > time.Second || rate > 4.1 {
			r.Errorf("the answers were %s old, from %v fetches a minute", age, rate)
		}
	})
}

func TestFetchesStayWithinTheirBoundsWhateverThePolls(t *testing.T) {
	for seed := range uint64(50) {
		runEarly(t, func(r *rig) {
			random := rand.New(rand.NewPCG(seed, 1))
			r.poller(0, func() time.Duration { return time.Duration(1 + random.Int64N(int64(time.Second)<<(seed%7))) })
			r.expectGaps("key", minRefresh, longest)
		})
	}
}

// follow reads as a stream does, for a period, and returns the number of its readings.
func (r *rig) follow(purpose backend.Purpose, period time.Duration) (readings int) {
	asker := backend.Asker{Namespace: "a", Waiter: wake.NewWaiter(), Purpose: purpose}
	defer asker.Waiter.Reset()
	for stop := time.After(period); ; readings++ {
		asker.Waiter.Reset()
		_, _ = r.get(asker, "key")
		select {
		case <-asker.Waiter.Woken():
		case <-stop:
			return readings
		}
	}
}

func TestAStreamThatMayWakeItsTargetHurriesTheRead(t *testing.T) {
	for takes, gap := range map[time.Duration]time.Duration{0: minRefresh, time.Second: 5 * time.Second, 9 * time.Second: refresh} {
		runEarly(t, func(r *rig) {
			r.behave(takes, nil)
			var others sync.WaitGroup
			others.Go(func() {
				if readings := r.follow(backend.Ordinary, 5*time.Minute); readings < 18 || readings > 26 {
					r.Errorf("a stream with nothing to push made %d readings, want about one for each refresh", readings)
				}
			})
			r.follow(backend.Waking, 5*time.Minute)
			others.Wait()
			r.expectGaps("key", gap, gap+gap/10)

			hurried := len(r.fetched("key"))
			time.Sleep(4 * refresh)
			if more := len(r.fetched("key")) - hurried; more > 5 {
				r.Errorf("%d fetches in the minute after the stream has gone", more)
			}
		})
	}
}

func TestNoHurryShortensABackoff(t *testing.T) {
	runEarly(t, func(r *rig) {
		r.behave(0, backend.Costly(fault.Down("busy")))
		var stream sync.WaitGroup
		stream.Go(func() { r.follow(backend.Waking, 4*time.Minute) })
		for range 240 {
			_, _ = r.get(backend.Asker{Namespace: "a", Purpose: backend.Polling}, "key")
			time.Sleep(time.Second)
		}
		stream.Wait()
		r.expectWaits("key", 15, 30, 60, 60)
	})
}

func (r *rig) standBy(period time.Duration) {
	r.Helper()
	for started := time.Now(); time.Since(started) < period; time.Sleep(time.Second) {
		if _, err := r.get(backend.Asker{Namespace: "a", Purpose: backend.Standby}, "key"); err != nil {
			r.Fatal(err)
		}
	}
}

func TestAStandbyKeepsItsAnswerForAThirdOfTheLoad(t *testing.T) {
	runEarly(t, func(r *rig) {
		r.standBy(time.Hour)
		r.expectGaps("key", 3*refresh, 3*longest)
	})
}

func TestAReadThatKEDAHasLeftGoesOnStandby(t *testing.T) {
	runEarly(t, func(r *rig) {
		r.expect("a", "key", "")
		r.standBy(30 * time.Minute)
		if rate := r.perMinute(); rate > 1.4 {
			r.Errorf("%v fetches a minute", rate)
		}
	})
}

func TestThePollAfterStandbyIsFreshUnlessTheBackendIsSlow(t *testing.T) {
	for takes, fresh := range map[time.Duration]bool{10 * time.Millisecond: true, time.Hour: false} {
		runEarly(t, func(r *rig) {
			r.standBy(40 * time.Second)
			r.behave(takes, nil)
			asked := time.Now()
			for range 10 {
				answer, err := r.get(backend.Asker{Namespace: "a", Purpose: backend.Polling}, "key")
				if err != nil || answer.At.Equal(asked) != fresh {
					r.Fatalf("with a fetch of %s, got an answer %s old, and %v", takes, time.Since(answer.At), err)
				}
			}
			if waited := time.Since(asked); waited > 50*time.Millisecond {
				r.Errorf("ten polls waited %s in all", waited)
			}
		})
	}
}

func TestAStandbysFailureEndsWithTheFirstPollUnlessItBacksOff(t *testing.T) {
	for want, failure := range map[fault.Class]error{"": fault.Invalid("wrong"), fault.Unavailable: backend.RetryAfter(fault.Down("busy"), time.Minute)} {
		runEarly(t, func(r *rig) {
			r.behave(0, failure)
			_, _ = r.get(backend.Asker{Namespace: "a", Purpose: backend.Standby}, "key")
			time.Sleep(20 * time.Second)
			r.behave(0, nil)
			r.expect("a", "key", want)
		})
	}
}

func TestAStandbysAnswerOutlastsASlowFetch(t *testing.T) {
	run(t, func(r *rig) {
		read := backend.Read[int]{Backend: "test", Refresh: refresh, MaxAge: 2 * refresh, Fetch: func(context.Context) (int, error) {
			select {
			case <-time.After(9 * time.Second):
			case <-r.Context().Done():
			}
			return 1, nil
		}}
		for second := range 600 {
			if _, err := backend.Get(r.Context(), r.reader, backend.Asker{Namespace: "a", Purpose: backend.Standby}, read); err != nil && second > 9 {
				r.Fatalf("after %d s: %v", second, err)
			}
			time.Sleep(time.Second)
		}
	})
}

// Such polls cannot be told from those of HPAs.
func TestAShortPollingIntervalBringsFetchesForward(t *testing.T) {
	for polling, want := range map[time.Duration]float64{5 * time.Second: 12, 10 * time.Second: 6, hpaSync: 4} {
		runEarly(t, func(r *rig) {
			r.poller(0, func() time.Duration { return polling })
			if rate := r.perMinute(); math.Abs(rate-want) > 0.5 {
				r.Errorf("with a poll every %s, %v fetches a minute, want %v", polling, rate, want)
			}
		})
	}
}
