package integration

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/source/sourcetest"
	"github.com/farscale/farscale/test/cluster"
)

func TestWatchedKindsLimitRefusesOnlyNewcomers(t *testing.T) {
	t.Parallel()
	r := newLiveRig(t, func(cfg *config.Config) {
		cfg.Limits.WatchedKinds, cfg.Freshness.Idle, cfg.Freshness.Failure = 1, time.Second, 100*time.Millisecond
	})
	rule, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	r.follow(rule, ruleOfSeven)(1)
	r.watching("configmaps", "nodes")

	_, err := r.read(webPods)
	sourcetest.WantFault(t, err, fault.ResourceExhausted, "limits.watchedKinds")
	r.reads(noNodes, 0)
	refused := r.follow(t.Context(), webPods)
	if r.requestsFor("/pods") > 0 {
		t.Error("a refused kind was read")
	}

	hangUp()
	refused(1)
}

func TestFloodLeavesAnotherNamespaceFresh(t *testing.T) {
	t.Parallel()
	const quota, flood = 200, 300
	// A costly query never ends. Any other returns the number of its call.
	var costly, calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if strings.Contains(request.FormValue("query"), "costly") {
			costly.Add(1)
			<-request.Context().Done()
			return
		}
		_, _ = fmt.Fprintf(w, `{"status": "success", "data": {"resultType": "scalar", "result": [0, "%d"]}}`, calls.Add(1))
	}))
	t.Cleanup(server.Close)
	r := newLiveRig(t, func(cfg *config.Config) {
		cfg.Prometheus = []config.Prometheus{{Name: "main", URL: server.URL}}
		cfg.Limits.ReadsPerNamespace = quota
		cfg.Freshness.Prometheus.Refresh, cfg.Freshness.BackendTimeout = 20*time.Millisecond, time.Hour
	})

	var refused atomic.Int32
	var flooding sync.WaitGroup
	t.Cleanup(flooding.Wait)
	for i := range flood {
		caller := r.caller("flood", fmt.Sprintf("source: prometheus, query: sum(costly_%d), targetValue: '1'", i))
		flooding.Go(func() {
			if _, err := r.engine.Read(t.Context(), caller); fault.ClassOf(err) == fault.ResourceExhausted {
				refused.Add(1)
			}
		})
	}
	// Of 8 slots, 2 are kept for namespaces with no query running.
	floodIsHeld := func() error {
		if refused.Load() != flood-quota || costly.Load() != 6 {
			return fmt.Errorf("%d triggers are refused and %d queries run, want %d and 6", refused.Load(), costly.Load(), flood-quota)
		}
		return nil
	}
	cluster.Eventually(t, floodIsHeld)

	r.reads(webReplicas, 2)
	cluster.Eventually(t, func() error {
		value, err := r.read("source: prometheus, query: sum(jobs), targetValue: '1'")
		cluster.Must(t, err)
		if value < 20 {
			return fmt.Errorf("the quiet namespace has had only %v refreshes", value)
		}
		return nil
	})
	cluster.Must(t, floodIsHeld())
}
