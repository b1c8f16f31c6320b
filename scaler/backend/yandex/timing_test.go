package yandex

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/farscale/farscale/scaler/fault"
)

func TestRenewsTokensAheadOfTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logins, down := 0, false
		source := newTokenCache(func(context.Context) (token, error) {
			if logins++; down {
				return token{}, fault.Down("down")
			}
			return token{fmt.Sprint("t", logins), time.Now().Add(12 * time.Hour)}, nil
		}, 5*time.Second)
		for i, step := range []struct {
			wait   time.Duration
			down   bool
			want   string
			logins int
		}{
			{0, false, "t1", 1},
			{59 * time.Minute, false, "t1", 1},
			{time.Minute, false, "t2", 2},
			{time.Hour, true, "t2", 3},    // Renewal fails, so the old token is used.
			{time.Second, true, "t2", 3},  // Renewal is not tried again at once.
			{11 * time.Hour, true, "", 4}, // The old token has expired.
			{time.Second, false, "", 4},
			{4 * time.Second, false, "t5", 5},
		} {
			time.Sleep(step.wait)
			down = step.down
			got, err := source.get(t.Context(), "")
			if got != step.want || (err == nil) != (got != "") || logins != step.logins {
				t.Fatalf("step %d: got %q, %v after %d logins; want %q after %d", i, got, err, logins, step.want, step.logins)
			}
		}
	})
}

func TestBacksOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pauseAfter := func(s *service, retryAfter string) int {
			start := time.Now()
			for err := s.backOff(retryAfter); err != nil; err = s.paused() {
				time.Sleep(time.Second)
			}
			return int(time.Since(start).Seconds())
		}
		if got := pauseAfter(&service{}, time.Now().Add(90*time.Second).UTC().Format(http.TimeFormat)); got != 90 {
			t.Errorf("paused %d s for a date 90 s away", got)
		}
		for retryAfter, want := range map[string]int{"2": 2, "300": 300, "999999999": 3600, "-1": 5, "soon": 5} {
			if got := pauseAfter(&service{}, retryAfter); got != want {
				t.Errorf("Retry-After %s: paused %d s, want %d", retryAfter, got, want)
			}
		}
		var pauses []int
		for s := new(service); len(pauses) < 7; {
			pauses = append(pauses, pauseAfter(s, ""))
		}
		if want := []int{5, 10, 20, 40, 80, 120, 120}; !slices.Equal(pauses, want) {
			t.Errorf("paused %v s, want %v", pauses, want)
		}
	})
}
