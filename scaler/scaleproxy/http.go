package scaleproxy

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	runtimemetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/farscale/farscale/scaler/scaleproxy/v1alpha1"
)

// metrics counts the writes, and collects the proxies from the cache at each scrape.
type metrics struct {
	scalings, adoptions prometheus.Counter

	byReason *prometheus.Desc
	proxies  client.Reader
	synced   func() bool
}

func newMetrics(proxies client.Reader, synced func() bool) *metrics {
	return &metrics{
		scalings: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "farscale_proxy_scalings_total", Help: "Counts written to targets.",
		}),
		adoptions: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "farscale_proxy_adoptions_total", Help: "Counts copied from targets to their proxies.",
		}),
		byReason: prometheus.NewDesc("farscale_proxies", "ScaleProxies, by the reason of their Ready condition.", []string{"reason"}, nil),
		proxies:  proxies,
		synced:   synced,
	}
}

func (m *metrics) Describe(descriptions chan<- *prometheus.Desc) { descriptions <- m.byReason }

func (m *metrics) Collect(samples chan<- prometheus.Metric) {
	var proxies v1alpha1.ScaleProxyList
	if !m.synced() || m.proxies.List(context.Background(), &proxies, client.UnsafeDisableDeepCopy) != nil {
		return
	}
	counts := map[string]float64{string(v1alpha1.ReasonSynced): 0}
	for i := range proxies.Items {
		reason := "Pending"
		if ready := meta.FindStatusCondition(proxies.Items[i].Status.Conditions, v1alpha1.ConditionReady); ready != nil {
			reason = ready.Reason
		}
		counts[reason]++
	}
	for reason, count := range counts {
		samples <- prometheus.MustNewConstMetric(m.byReason, prometheus.GaugeValue, count, reason)
	}
}

// newHTTPServer reports ready once the proxies are listed, on a standby too.
// A standby that was never ready would stall a rolling update.
func newHTTPServer(address string, m *metrics) *http.Server {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m, m.scalings, m.adoptions)

	ok := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(prometheus.Gatherers{runtimemetrics.Registry, registry}, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", ok)
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if !m.synced() {
			http.Error(w, "ScaleProxies are not listed yet: if this lasts, check the controller's RBAC and its log", http.StatusServiceUnavailable)
			return
		}
		ok(w, r)
	})
	return &http.Server{Addr: address, Handler: mux, ReadHeaderTimeout: 10 * time.Second}
}
