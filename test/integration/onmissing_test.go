package integration

import (
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/farscale/farscale/internal/enginetest"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/sourcetest"
	"github.com/farscale/farscale/test/cluster"
)

// scrapedShop is a real Prometheus with two targets. One exports a rising counter in
// the namespace shop, and the other is a stranger's.
type scrapedShop struct {
	*cluster.Prometheus
	ours, theirs *cluster.Exporter
}

func newScrapedShop(t *testing.T) scrapedShop {
	t.Helper()
	s := scrapedShop{Prometheus: cluster.NewPrometheus(t)}
	in := func(namespace string) cluster.Target {
		return cluster.Target{Labels: map[string]string{"namespace": namespace}}
	}
	s.theirs = s.Export(t, in("other"), func() string { return "" })
	s.ours = s.Export(t, in("shop"), func() string { return fmt.Sprint("jobs ", time.Now().UnixMilli()) })
	return s
}

// replicaReading starts a farscale replica, and returns its way to read a query with onMissing: zero.
func replicaReading(t *testing.T, url string, scrapeInterval, refresh time.Duration) func(query string) (float64, error) {
	cfg := config.Default()
	cfg.Prometheus = []config.Prometheus{{Name: "main", URL: url, ScrapeInterval: scrapeInterval}}
	cfg.Freshness.FirstRead, cfg.Freshness.Failure, cfg.Freshness.Prometheus.Refresh = time.Minute, refresh, refresh
	e := enginetest.New(t, sourcetest.View(t), cfg)
	return func(query string) (float64, error) {
		result, err := e.Read(t.Context(), source.Caller{Namespace: "shop", Name: "app", Metadata: map[string]string{
			"source": "prometheus", "query": query, "onMissing": "zero", "targetValue": "1",
		}})
		return result.Value, err
	}
}

// With this scrapeInterval, a Prometheus never runs long enough in a test to be trusted.
const rarely = time.Hour

const gauge, rate = "sum(jobs)", "sum(rate(jobs[4s]))"

// waitUntil reads on a new replica each time, so that no earlier answer stands in. The
// counter rises throughout, so a 0 fails the test.
func (s scrapedShop) waitUntil(t *testing.T, scrapeInterval time.Duration, query string, done func(error) bool) {
	t.Helper()
	cluster.Eventually(t, func() error {
		value, err := replicaReading(t, s.URL, scrapeInterval, time.Hour)(query)
		if err == nil && value == 0 {
			t.Fatalf("%s reads 0", query)
		}
		if !done(err) {
			return fmt.Errorf("%s reads %v, %w", query, value, err)
		}
		return nil
	})
}

func succeeds(err error) bool { return err == nil }

func says(phrase string) func(error) bool {
	return func(err error) bool {
		return fault.ClassOf(err) == fault.Unavailable && strings.Contains(err.Error(), phrase)
	}
}

func TestOnMissingWhenPrometheusRestartsEmpty(t *testing.T) {
	t.Parallel()
	s := newScrapedShop(t)
	cluster.Must(t, s.Stop())
	cluster.Must(t, s.DeleteData())
	s.ours.FailAfter(0)
	s.theirs.FailAfter(0)
	cluster.Must(t, s.Start(t.Context()))
	s.waitUntil(t, rarely, gauge, says("no recent successful scrape"))

	// The stranger is scraped first. The uptime check sees it from its next step on.
	s.theirs.Resume()
	s.waitUntil(t, 20*time.Second, gauge, says("without a gap"))

	s.ours.FailAfter(1)
	s.ours.WaitForFailure(t)
	s.waitUntil(t, rarely, "sum(rate(jobs[5m]))", says("lacks recent scrapes"))

	s.ours.Resume()
	s.waitUntil(t, rarely, rate, succeeds)
}

func TestOnMissingWhenPrometheusRestartsWithItsData(t *testing.T) {
	t.Parallel()
	const interval = 2 * time.Second
	s := newScrapedShop(t)
	waitForIdleToReadZero := func() {
		t.Helper()
		read := replicaReading(t, s.URL, interval, 100*time.Millisecond)
		cluster.Eventually(t, func() error {
			value, err := read("sum(idle)")
			if value != 0 {
				t.Fatalf("an absent series reads %v", value)
			}
			return err
		})
	}
	waitForIdleToReadZero()

	cluster.Must(t, s.Stop())
	s.ours.FailAfter(0)
	s.theirs.FailAfter(0)
	cluster.Must(t, s.Start(t.Context()))
	s.waitUntil(t, interval, rate, says("not read as 0"))

	// However long the stranger is scraped, the counter's own target is still missing.
	s.theirs.Resume()
	waitForIdleToReadZero()
	s.waitUntil(t, interval, rate, says("lacks recent scrapes"))

	s.ours.Resume()
	s.waitUntil(t, interval, rate, succeeds)

	s.ours.FailAfter(0)
	s.waitUntil(t, interval, gauge, says("lacks recent scrapes"))
}

func TestOnMissingWhenOneOfAPairHasJustStarted(t *testing.T) {
	t.Parallel()
	old, young := cluster.NewPrometheus(t), cluster.NewPrometheus(t)
	old.Serve(t, cluster.Target{Labels: map[string]string{"namespace": "shop"}}, func() string { return "jobs 25" })
	const interval = 2 * time.Second
	readOld := replicaReading(t, old.URL, interval, 100*time.Millisecond)
	cluster.Eventually(t, func() error { _, err := readOld("sum(idle)"); return err })

	// Each bit of a pattern sends one request to the young replica, so every order is tried.
	for pattern := range 8 {
		var requests atomic.Int64
		service := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
			replica := []*cluster.Prometheus{old, young}[pattern>>(requests.Add(1)-1)&1]
			r.Out.URL.Scheme, r.Out.URL.Host = "http", strings.TrimPrefix(replica.URL, "http://")
		}})
		t.Cleanup(service.Close)
		if value, err := replicaReading(t, service.URL, interval, time.Hour)(gauge); value != 25 && !says("not read as 0")(err) {
			t.Errorf("with the pattern %03b, got %v (%v), want 25 or an error", pattern, value, err)
		}
	}
}

func TestOnMissingWhenAnAdapterRestarts(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, cluster.Options{})
	app, other := c.Namespace(t), c.Namespace(t)
	adapter := cluster.Need(t, c.CustomMetrics)
	newReplica := func(maxAge time.Duration) metricReader {
		return newMetricReader(t, c, "customMetric", func(cfg *config.Config) {
			cfg.Freshness.Metrics, cfg.Freshness.Failure = config.Cadence{Refresh: 100 * time.Millisecond, MaxAge: maxAge}, 100*time.Millisecond
		})
	}
	ofIngress := []string{"metricName", "requests", "object", "Ingress/web", "onMissing", "zero"}
	ofPods := []string{"metricName", "requests", "podSelector", "app=web", "onMissing", "zero"}
	load := cluster.CustomMetric{Namespace: app, Resource: "ingresses", Name: "web", Metric: "requests", Value: "25"}
	adapter.Set(t, load)
	running := newReplica(6 * time.Second)
	running.wantValue(t, 25, app, ofIngress...)
	neverZeroUntil := func(done func(error) bool) {
		t.Helper()
		cluster.Eventually(t, func() error {
			value, err := running.read(t, app, ofIngress...)
			if err == nil && value != 25 {
				t.Fatalf("got %v, want 25 or an error", value)
			}
			if !done(err) {
				return fmt.Errorf("got %v, %w", value, err)
			}
			return nil
		})
	}

	adapter.Forget(t)
	newReplica(time.Hour).wantFault(t, fault.Unavailable, "lists no metrics at all", app, ofIngress...)
	neverZeroUntil(says("lists no metrics at all"))
	// With no pod, there is no load to miss.
	newReplica(time.Hour).wantValue(t, 0, app, ofPods...)
	c.Apply(t, app, `{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {app: web}}, spec: {containers: [{name: app, image: app}]}}`)
	newReplica(time.Hour).wantFault(t, fault.Unavailable, "lists no metrics at all", app, ofPods...)
	adapter.Set(t, load)
	neverZeroUntil(succeeds)

	// The metric is still listed, but has no sample that a request can reach, as when the adapter's Prometheus is empty.
	adapter.Set(t, cluster.CustomMetric{Namespace: other, Resource: "ingresses", Name: "gone", Metric: "requests", Value: "1"})
	adapter.Remove(t, load)
	newReplica(time.Hour).wantFault(t, fault.Unavailable, "may have just restarted", app, ofIngress...)
	cluster.Eventually(t, func() error {
		if value, err := running.read(t, app, ofIngress...); err != nil || value != 0 {
			return fmt.Errorf("got %v (%w), want 0", value, err)
		}
		return nil
	})

	adapter.Set(t, cluster.CustomMetric{Resource: "namespaces", Name: other, Metric: "requests", Value: "1"})
	newReplica(time.Hour).wantValue(t, 0, app, ofIngress...)
}
