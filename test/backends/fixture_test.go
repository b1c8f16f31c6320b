//go:build backends

// Package backends tests farscale on what only Thanos Query and VictoriaMetrics do. It needs no cluster.
package backends

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/farscale/farscale/internal/enginetest"
	"github.com/farscale/farscale/internal/fixture"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/sourcetest"
	"github.com/farscale/farscale/test/cluster"
)

// controllerPod is a pod of ingress-nginx that serves the Ingress shop/web. Its samples carry
// their own times, so a server that has only just started holds minutes of them.
type controllerPod struct {
	name string
	// requests returns the counter at a number of seconds from now, and false if that scrape was missed.
	requests func(at int) (float64, bool)
}

const (
	historySeconds = 400
	scrapeSeconds  = 10
)

func steady(name string, perSecond float64) controllerPod {
	return controllerPod{name, func(at int) (float64, bool) { return perSecond * float64(at+10*historySeconds), true }}
}

// scrapedBy has each server scrape the pod, a few seconds apart as the servers of a pair do.
func (p controllerPod) scrapedBy(t *testing.T, servers ...*cluster.Prometheus) {
	t.Helper()
	start := time.Now().Truncate(time.Second)
	for i, server := range servers {
		var mu sync.Mutex
		at := -historySeconds + 3*i
		server.Serve(t, cluster.Target{HonorLabels: true, Labels: map[string]string{"instance": p.name}}, func() string {
			mu.Lock()
			defer mu.Unlock()
			var text strings.Builder
			for ; float64(at) <= time.Since(start).Seconds(); at += scrapeSeconds {
				if requests, scraped := p.requests(at); scraped {
					fmt.Fprintf(&text, `nginx_ingress_controller_config_last_reload_successful 1 %[2]d
nginx_ingress_controller_requests{namespace="shop",ingress="web",service="web",status="200",controller_class="k8s.io/ingress-nginx"} %[1]v %[2]d
`, requests, start.Add(time.Duration(at)*time.Second).UnixMilli())
				}
			}
			return text.String()
		})
	}
}

// trigger is the metadata of a trigger on the Ingress, with a target of 100 requests a second.
type trigger map[string]string

func traffic() trigger {
	return trigger{"source": "traffic", "object": "Ingress/web", "targetValue": "100"}
}

func query() trigger {
	return trigger{"source": "prometheus", "query": "sum(rate(nginx_ingress_controller_requests[2m]))", "onMissing": "zero", "targetValue": "100"}
}

func bothSources() []trigger { return []trigger{traffic(), query()} }

// replicas is the current count. Any value below 1,000 would lower it.
const replicas = 10

// read asks a new farscale replica, so that no earlier answer stands in.
func (tr trigger) read(t *testing.T, server config.Prometheus) (float64, error) {
	t.Helper()
	view := sourcetest.View(t,
		fixture.Deployment{Name: "web", Namespace: "shop", Replicas: replicas}.String(),
		fixture.ScaledObject{Name: "web", Namespace: "shop"}.String(),
		`{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: web}}`,
		`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {namespace: shop, name: web}, spec: {ingressClassName: nginx,
  rules: [{host: example.com, http: {paths: [{path: /, backend: {service: {name: web, port: {number: 80}}}}]}}]}}`)
	cfg := config.Default()
	server.Name = "main"
	cfg.Prometheus, cfg.Freshness.FirstRead = []config.Prometheus{server}, cfg.Freshness.BackendTimeout
	result, err := enginetest.New(t, view, cfg).Read(t.Context(), source.Caller{Namespace: "shop", Name: "web", Metadata: tr})
	return result.Value, err
}

// reads fails unless the trigger's value is within 1% of want.
func (tr trigger) reads(t *testing.T, server config.Prometheus, want float64) error {
	t.Helper()
	got, err := tr.read(t, server)
	if err == nil && !near(got, want) {
		err = fmt.Errorf("%s reads %v, want %v", tr["source"], got, want)
	}
	return err
}

func (tr trigger) waitFor(t *testing.T, server config.Prometheus, want float64) {
	t.Helper()
	cluster.Eventually(t, func() error { return tr.reads(t, server, want) })
}

func near(got, want float64) bool { return math.Abs(got-want) <= 0.01*want }
