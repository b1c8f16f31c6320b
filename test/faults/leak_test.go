//go:build e2e

package faults

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"runtime"
	"testing"
	"time"

	pb "github.com/kedacore/keda/v2/pkg/scalers/externalscaler"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/farscale/farscale/internal/costtest"
	"github.com/farscale/farscale/internal/enginetest"
	"github.com/farscale/farscale/internal/fixture"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/server"
	"github.com/farscale/farscale/test/cluster"
)

const (
	triggerCount = 10_000
	// spareGoroutines is for connections that stay open, and the read of the cluster's kinds.
	spareGoroutines = 10
	// spareHeap is 200 bytes a trigger, of which the smallest takes five times as much.
	spareHeap = 200 * triggerCount
)

// serveHere runs farscale in this process, whose heap a test can collect and measure.
func serveHere(t *testing.T, cfg config.Config) (pb.ExternalScalerClient, *prometheus.Registry) {
	t.Helper()
	live, registry := enginetest.NewLive(t, stack.Config, cfg), prometheus.NewRegistry()
	registry.MustRegister(live.Reads, live.Cluster, live.Engine)
	s, err := server.Listen(t.Context(), live.Engine, server.Options{Listen: "127.0.0.1:0", HTTPListen: "127.0.0.1:0"}, registry, slog.New(slog.DiscardHandler))
	cluster.Must(t, err)
	inBackground(t, func(ctx context.Context) {
		if err := s.Serve(ctx); err != nil {
			t.Error(err)
		}
	})
	return dial(t, s.Address()), registry
}

// gauge adds up the series of a gauge.
func gauge(t *testing.T, registry *prometheus.Registry, name string) (sum int) {
	t.Helper()
	families, err := registry.Gather()
	cluster.Must(t, err)
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if family.GetName() == name {
				sum += int(series.GetGauge().GetValue())
			}
		}
	}
	return sum
}

// distinctTrigger is active, and like no other.
func distinctTrigger(namespace string, i int) *pb.ScaledObjectRef {
	metadata := map[string]string{"targetValue": "1"}
	switch {
	case i%10 == 0:
		metadata["source"], metadata["query"] = "prometheus", fmt.Sprintf("sum(jobs_%d)", i)
	case i%3 == 0:
		metadata["source"], metadata["measure"], metadata["nodeSelector"] = "cluster", "nodes", fmt.Sprint("pool!=p", i)
	case i%3 == 1:
		metadata["source"], metadata["measure"], metadata["object"] = "workload", "replicas", "deploy/web"
	default:
		metadata["source"], metadata["measure"], metadata["podSelector"] = "workload", "readyPods", fmt.Sprint("app!=a", i)
	}
	return &pb.ScaledObjectRef{Namespace: namespace, Name: fmt.Sprint("trigger-", i), ScalerMetadata: metadata}
}

func TestDeletedTriggersLeaveNothingBehind(t *testing.T) {
	namespace := stack.Namespace(t)
	stack.Apply(t, namespace, fixture.Deployment{Name: "web", Replicas: 1}.String())
	queries := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"status": "success", "data": {"resultType": "scalar", "result": [0, "1"]}}`)
	}))
	t.Cleanup(queries.Close)
	cfg := config.Default()
	cfg.Prometheus = []config.Prometheus{{Name: "main", URL: queries.URL}}
	cfg.Freshness.Idle, cfg.Freshness.Prometheus.Refresh = 2*time.Second, 2*time.Second
	// They are all in one namespace, and two rounds of them may overlap.
	cfg.Limits.StreamsPerNamespace, cfg.Limits.MemoryPerNamespace = triggerCount, 128<<20
	client, registry := serveHere(t, cfg)
	_, err := client.GetMetricSpec(t.Context(), distinctTrigger(namespace, 0))
	cluster.Must(t, err)
	goroutines := runtime.NumGoroutine()

	// churn returns the heap while the triggers exist.
	churn := func(first int) (heap int) {
		ctx, deleteAll := context.WithTimeout(t.Context(), cluster.Patience)
		defer deleteAll()
		streams := make([]pb.ExternalScaler_StreamIsActiveClient, triggerCount)
		for i := range streams {
			streams[i], err = client.StreamIsActive(ctx, distinctTrigger(namespace, first+i))
			cluster.Must(t, err)
		}
		for _, stream := range streams {
			_, err := stream.Recv()
			cluster.Must(t, err)
		}
		if open, watches := gauge(t, registry, "farscale_streams"), gauge(t, registry, "farscale_watch_up"); open != triggerCount || watches < 4 {
			t.Fatalf("%d streams on %d watches, want %d on those of nodes, pods, Deployments and ScaledObjects", open, watches, triggerCount)
		}
		return costtest.LiveHeap()
	}
	atRest := func() error {
		queries.CloseClientConnections()
		streams, watches, reads := gauge(t, registry, "farscale_streams"), gauge(t, registry, "farscale_watch_up"), gauge(t, registry, "farscale_backend_reads")
		// The two reads of the cluster's kinds stop at their next refresh, up to a minute away.
		if now := runtime.NumGoroutine(); streams > 0 || watches > 0 || reads > 2 || now > goroutines+spareGoroutines {
			return fmt.Errorf("%d streams, %d watches, %d reads and %d more goroutines remain", streams, watches, reads, now-goroutines)
		}
		return nil
	}

	// Go keeps the record of every goroutine, and a map its size. So the heap's
	// baseline is after a first round, once two generations of triggers have passed.
	churn(0)
	cluster.Eventually(t, atRest)
	cluster.Consistently(t, 2, atRest)
	baseline := costtest.LiveHeap()

	peak := churn(triggerCount)
	cluster.Eventually(t, atRest)
	cluster.Eventually(t, func() error {
		if grown := costtest.LiveHeap() - baseline; grown > spareHeap {
			return fmt.Errorf("the heap has grown by %d bytes", grown)
		}
		return nil
	})
	t.Logf("heap: %d KiB before, %d KiB with the triggers, %d KiB after; goroutines: %d before, %d after",
		baseline>>10, peak>>10, costtest.LiveHeap()>>10, goroutines, runtime.NumGoroutine())
}
