package watch

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/wake"
)

// setWatching is a set with one watch, on a faultyServer.
func setWatching(t *testing.T, b behaviour) (*Set, *watcher) {
	t.Helper()
	k := key{resource: kinds.Pods.GroupVersionResource(), shape: podShape.Key()}
	w, _ := idleWatcher(b)
	l := &Set{ctx: t.Context(), Options: testOptions(), watchers: map[key]*watcher{k: w}, started: map[string]int{"": 1}}
	go l.runUntilIdle(k, w, payer{})
	return l, w
}

func wantKinds(t *testing.T, l *Set, when string, want int) {
	t.Helper()
	synctest.Wait()
	l.mu.RLock()
	defer l.mu.RUnlock()
	if got := len(l.watchedKinds()); got != want {
		t.Fatalf("%s: %d kinds are watched, want %d", when, got, want)
	}
}

func TestWatchStopsTenMinutesAfterItWasLastAskedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, w := setWatching(t, healthy)
		time.Sleep(7 * time.Minute)
		w.asked(nil)
		time.Sleep(10*time.Minute - 1)
		wantKinds(t, l, "just before", 1)
		time.Sleep(time.Nanosecond)
		wantKinds(t, l, "at the bound", 0)
	})
}

func TestStreamKeepsItsWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, w := setWatching(t, healthy)
		stream := wake.NewWaiter()
		w.asked(stream)
		time.Sleep(time.Hour)
		wantKinds(t, l, "while it is open", 1)
		stream.Reset()
		time.Sleep(10 * time.Minute)
		wantKinds(t, l, "once it has closed", 0)
	})
}

func TestRefusedKindsDoNotFillTheLimit(t *testing.T) {
	for b, want := range map[behaviour]int{healthy: 1, refusing: 1, forbidding: 0, unserved: 0} {
		synctest.Test(t, func(t *testing.T) {
			l, _ := setWatching(t, b)
			wantKinds(t, l, "after the first answer", want)
		})
	}
}
