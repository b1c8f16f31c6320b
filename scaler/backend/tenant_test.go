package backend_test

import (
	"strings"
	"testing"
	"time"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/budget"
)

// answerWith returns once the running reads have an answer of that size.
func (r *rig) answerWith(bytes int) {
	r.mu.Lock()
	r.size = bytes
	r.mu.Unlock()
	time.Sleep(longest + 1)
}

func (r *rig) expectRoom(ledger *budget.Ledger, namespace, key string, want bool) {
	r.Helper()
	_, err := r.get(backend.Asker{Namespace: namespace, Budget: ledger}, key)
	refused := fault.ClassOf(err) == fault.ResourceExhausted && strings.Contains(err.Error(), "limits.memoryPerNamespace")
	if want && err != nil || !want && !refused {
		r.Fatalf("%s reads %.10s: got %v, want room: %t", namespace, key, err, want)
	}
}

func TestWhatAReadKeepsIsChargedUntilItStops(t *testing.T) {
	run(t, func(r *rig) {
		ledger := budget.New(1 << 20)
		r.expectRoom(ledger, "a", strings.Repeat("k", 10_000), true)
		own := ledger.Used("a")
		if own < 10_000 {
			r.Errorf("the key costs %d bytes", own)
		}
		for _, step := range []struct {
			size    int
			failure error
			want    int64
		}{
			{5000, nil, 5000},
			{300, nil, 300},
			{9999, fault.Down("down"), 300}, // The last good answer is still kept.
			{9999, fault.Invalid("%s", strings.Repeat("x", fault.MaxLineBytes+70)), 70},
			{5000, nil, 5000},
		} {
			r.behave(0, step.failure)
			r.answerWith(step.size)
			if got := ledger.Used("a") - own; got != step.want {
				r.Errorf("after %d bytes and %.10v, %d are charged, want %d", step.size, step.failure, got, step.want)
			}
		}
		time.Sleep(config.Default().Freshness.Idle)
		if used := ledger.Used("a"); used != 0 {
			r.Errorf("%d bytes are charged after the read has stopped", used)
		}
	})
}

func TestANamespaceRunsOutAlone(t *testing.T) {
	run(t, func(r *rig) {
		ledger, large := budget.New(100_000), strings.Repeat("k", 100_000)
		r.expectRoom(ledger, "a", large, false)
		if len(r.fetched(large)) > 0 || ledger.Used("a") > 0 {
			r.Error("a refused read was fetched or charged")
		}

		for _, namespace := range []string{"a", "b", "c"} {
			if namespace != "b" && ledger.Charge(namespace, 50_000) != nil {
				r.Fatal("no room")
			}
		}
		r.expectRoom(ledger, "a", "shared", true)
		r.expectRoom(ledger, "b", "shared", true)
		r.answerWith(60_000)
		r.expectRoom(ledger, "a", "shared", false)
		r.expectRoom(ledger, "b", "shared", true)
		r.expectRoom(ledger, "c", "shared", false)

		r.answerWith(200_000)
		r.expectRoom(ledger, "b", "shared", false)
		if used := ledger.Used("b"); used > 10_000 {
			r.Errorf("%d bytes are charged for an answer that was dropped", used)
		}

		r.answerWith(1000)
		for _, namespace := range []string{"a", "b", "c"} {
			r.expectRoom(ledger, namespace, "shared", true)
		}
	})
}
