package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/farscale/farscale/internal/enginetest"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/engine"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/sourcetest"
	"github.com/farscale/farscale/test/cluster"
)

// metricReader reads triggers of one source through the engine, on a live view.
type metricReader struct {
	*engine.Engine
	source string
}

func newMetricReader(t *testing.T, c *cluster.Cluster, sourceName string, adjust func(*config.Config)) metricReader {
	t.Helper()
	cfg := config.Default()
	cfg.Freshness.FirstRead = time.Minute
	adjust(&cfg)
	return metricReader{enginetest.NewLive(t, c.Config, cfg).Engine, sourceName}
}

// read takes keys and their values in turn.
func (r metricReader) read(t *testing.T, namespace string, pairs ...string) (float64, error) {
	metadata := map[string]string{"source": r.source, "targetValue": "10k"}
	for i := 0; i < len(pairs); i += 2 {
		metadata[pairs[i]] = pairs[i+1]
	}
	result, err := r.Read(t.Context(), source.Caller{Namespace: namespace, Name: "app", Metadata: metadata})
	return result.Value, err
}

func (r metricReader) wantValue(t *testing.T, want float64, namespace string, pairs ...string) {
	t.Helper()
	if got, err := r.read(t, namespace, pairs...); err != nil || got != want {
		t.Errorf("%q: got %v (%v), want %v", pairs, got, err, want)
	}
}

func (r metricReader) wantFault(t *testing.T, class fault.Class, phrase, namespace string, pairs ...string) {
	t.Helper()
	_, err := r.read(t, namespace, pairs...)
	sourcetest.WantFault(t, err, class, phrase)
}

func (r metricReader) grantAndWait(t *testing.T, c *cluster.Cluster, owner, reader, globs string, pairs ...string) {
	t.Helper()
	c.Patch(t, "", "namespace/"+owner, fmt.Sprintf(`metadata: {annotations: {%s: %q}}`, engine.GrantPrefix+reader, globs))
	cluster.Eventually(t, func() error { _, err := r.read(t, reader, pairs...); return err })
}

func TestCustomMetricsFromARealAdapter(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, cluster.Options{})
	app, owner := c.Namespace(t), c.Namespace(t)
	open := func(t *testing.T) metricReader { return newMetricReader(t, c, "customMetric", func(*config.Config) {}) }
	requests := func(more ...string) []string {
		return append([]string{"metricName", "requests", "object", "Ingress/petclinic"}, more...)
	}
	open(t).wantFault(t, fault.Unavailable, "install the custom metrics adapter", app, requests("onMissing", "zero")...)

	c.Apply(t, app, `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}
---
{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {app: web}}, spec: {containers: [{name: app, image: app}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: b, labels: {app: web}}, spec: {containers: [{name: app, image: app}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: c, labels: {app: db}}, spec: {containers: [{name: app, image: app}]}}`)
	c.Patch(t, app, "pod/b", `status: {conditions: [{type: Ready, status: "True", lastTransitionTime: "2020-01-01T00:00:00Z"}]}`, "status")

	for _, version := range []string{"v1beta1", "v1beta2"} {
		t.Run(version, func(t *testing.T) {
			adapter, err := c.StartCustomMetrics(t.Context(), version)
			cluster.Must(t, err)
			set := func(namespace, resource, name, metric, value string, age int, labels map[string]string) {
				adapter.Set(t, cluster.CustomMetric{Namespace: namespace, Resource: resource, Name: name, Metric: metric, Value: value, AgeSeconds: age, Labels: labels})
			}
			set(owner, "ingresses", "petclinic", "requests", "11", 0, nil)
			set(app, "ingresses", "petclinic", "requests", "490", 0, map[string]string{"code": "200"})
			set(app, "ingresses", "petclinic", "requests", "10", 0, map[string]string{"code": "500"})
			set(app, "ingresses", "petclinic", "a|b:c.d", "300m", 0, nil)
			set(app, "ingresses", "petclinic", "stale", "1", 200, nil)
			set(app, "ingresses", "petclinic", "negative", "-1", 0, nil)
			set(app, "pods", "a", "partial", "1", 0, nil)
			for _, pod := range []string{"a", "b", "c"} {
				set(app, "pods", pod, "jobs", "7", 0, nil)
			}

			r, reader := open(t), c.Namespace(t)
			r.wantFault(t, fault.PermissionDenied, "kubectl annotate", reader, requests("namespace", owner)...)
			r.grantAndWait(t, c, owner, reader, "metric/req*", requests("namespace", owner)...)
			r.wantValue(t, 11, reader, requests("namespace", owner)...)
			r.wantValue(t, 11, owner, requests()...)
			r.wantValue(t, 500, app, requests()...)
			r.wantValue(t, 10, app, requests("metricSelector", "code in (500, 503)")...)
			r.wantValue(t, 0.3, app, requests("metricName", "a|b:c.d")...)
			r.wantValue(t, 14, app, "metricName", "jobs", "podSelector", "app=web")
			r.wantValue(t, 0, app, requests("metricName", "absent", "onMissing", "zero")...)
			r.wantFault(t, fault.FailedPrecondition, "there is no custom metric", app, requests("metricName", "absent")...)
			r.wantFault(t, fault.FailedPrecondition, "older than", app, requests("metricName", "stale")...)
			r.wantFault(t, fault.FailedPrecondition, "no load", app, requests("metricName", "negative")...)
			r.wantFault(t, fault.FailedPrecondition, "1 of 2 pods", app, "metricName", "partial", "podSelector", "app=web")
			newMetricReader(t, c, "customMetric", func(cfg *config.Config) { cfg.Limits.Answer = 100 }).
				wantFault(t, fault.ResourceExhausted, "limits.answer", app, requests()...)

			adapter.Kill()
			open(t).wantFault(t, fault.Unavailable, "check the custom metrics adapter", app, requests("onMissing", "zero")...)
			c.Delete(t, "", "apiservice/"+version+".custom.metrics.k8s.io")
			open(t).wantFault(t, fault.Unavailable, "the custom metrics adapter", app, requests("onMissing", "zero")...)
		})
	}
}

func TestQueriesOnARealPrometheus(t *testing.T) {
	t.Parallel()
	prometheus := cluster.NewPrometheus(t)
	shop, other, edge := shared.Namespace(t), shared.Namespace(t), shared.Namespace(t)
	prometheus.Serve(t, cluster.Target{HonorLabels: true}, func() string {
		return fmt.Sprintf(`queue{namespace=%[1]q} 10
queue{namespace=%[2]q} 500
secret{namespace=%[2]q} 42
workers{namespace=%[1]q,pod="a"} 1
workers{namespace=%[1]q,pod="b"} 2
workers{namespace=%[1]q,pod="c"} 3
requests{namespace=%[3]q,exported_namespace=%[1]q} 11
requests{namespace=%[3]q,exported_namespace=%[2]q} 100`, shop, other, edge)
	})
	onServer := func(address string) func(*config.Config) {
		return func(cfg *config.Config) {
			cfg.Prometheus = []config.Prometheus{{Name: "main", URL: address, ScrapeInterval: 2 * time.Second}}
			cfg.Freshness.Failure = time.Second
		}
	}
	r := newMetricReader(t, shared, "prometheus", onServer(prometheus.URL))

	t.Run("each namespace reads its own", func(t *testing.T) {
		r.wantValue(t, 500, other, "query", "queue")
		for _, query := range []string{
			`queue`, `scalar(queue)`, `sum(queue{namespace=~".+"})`, `sum(secret or queue)`, `max({__name__=~"queue|secret"})`,
			`max(max_over_time(queue[1m]))`, `max(queue @ end())`, `max(queue) * count(topk(scalar(secret or vector(1)), workers))`,
			`max(label_replace(queue, "namespace", "` + other + `", "", ""))`,
			`sum(queue) + 0 * (sum(rate(workers[1m])) or vector(0))`,
		} {
			r.wantValue(t, 10, shop, "query", query)
		}
		r.wantFault(t, fault.InvalidArgument, "confined to", shop, "query", `secret{namespace="`+other+`"} or vector(0)`)
	})

	t.Run("a controller's series", func(t *testing.T) {
		r.wantValue(t, 11, shop, "query", "sum(requests)", "namespaceLabel", "exported_namespace")
		r.wantFault(t, fault.FailedPrecondition, "try namespaceLabel: exported_namespace", shop, "query", "sum(requests)")
		all := []string{"query", "sum(requests)", "namespace", edge}
		r.wantFault(t, fault.PermissionDenied, "metric/requests", shop, all...)
		r.grantAndWait(t, shared, edge, shop, "metric/requests", all...)
		r.wantValue(t, 111, shop, all...)
		r.wantFault(t, fault.PermissionDenied, "metric/queue", shop, "query", "sum(requests or queue)", "namespace", edge)
		r.wantFault(t, fault.PermissionDenied, "metric/*", shop, "query", `sum({__name__=~"requests"})`, "namespace", edge)
	})

	t.Run("faults", func(t *testing.T) {
		// An empty answer counts once this Prometheus has run for three scrape intervals.
		cluster.Eventually(t, func() error { _, err := r.read(t, shop, "query", "secret", "onMissing", "zero"); return err })
		r.wantValue(t, 0, shop, "query", "secret", "onMissing", "zero")
		r.wantFault(t, fault.FailedPrecondition, "no series", shop, "query", "secret")
		r.wantFault(t, fault.FailedPrecondition, "more than one series", shop, "query", "workers")
		if prometheus.IsVictoriaMetrics {
			// MetricsQL drops a NaN, so it looks like any other missing series.
			r.wantFault(t, fault.FailedPrecondition, "no series", shop, "query", "queue * 0 / 0")
			r.wantValue(t, 0, shop, "query", "queue * 0 / 0", "onMissing", "zero")
			r.wantFault(t, fault.Unavailable, "duplicate time series", shop, "query", "queue + on (namespace) workers")
		} else {
			r.wantFault(t, fault.FailedPrecondition, "NaN", shop, "query", "queue * 0 / 0", "onMissing", "zero")
			r.wantFault(t, fault.FailedPrecondition, "NaN", shop, "query", "scalar(secret)", "onMissing", "zero")
			r.wantFault(t, fault.Unavailable, "duplicate series", shop, "query", "queue + on (namespace) workers")
			r.wantFault(t, fault.InvalidArgument, "refuses the query", shop, "query", "mad_over_time(queue[1m])")
		}
		newMetricReader(t, shared, "prometheus", onServer(prometheus.URL+"/wrong")).wantFault(t, fault.Unavailable, "/api/v1/query", shop, "query", "queue")
	})

	t.Run("a thousand triggers, one query per interval", func(t *testing.T) {
		const refresh = 200 * time.Millisecond
		upstream, err := url.Parse(prometheus.URL)
		cluster.Must(t, err)
		var queries atomic.Int64
		proxy := httputil.NewSingleHostReverseProxy(upstream)
		counter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			queries.Add(1)
			proxy.ServeHTTP(w, request)
		}))
		t.Cleanup(counter.Close)
		r := newMetricReader(t, shared, "prometheus", func(cfg *config.Config) {
			onServer(counter.URL)(cfg)
			cfg.Freshness.Prometheus.Refresh = refresh
		})
		start := time.Now()
		cluster.Eventually(t, func() error {
			var triggers sync.WaitGroup
			for i := range 1000 {
				triggers.Go(func() { r.wantValue(t, 10, shop, "query", fmt.Sprintf("sum(queue) # trigger %d", i)) })
			}
			triggers.Wait()
			if queries.Load() < 3 {
				return fmt.Errorf("%d queries so far", queries.Load())
			}
			return nil
		})
		if got, intervals := queries.Load(), int64(time.Since(start)/refresh); got > intervals+1 {
			t.Errorf("%d queries in %d intervals", got, intervals)
		}
	})
}
