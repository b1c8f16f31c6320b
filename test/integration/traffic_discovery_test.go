package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/farscale/farscale/internal/enginetest"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/source/sourcetest"
	"github.com/farscale/farscale/test/cluster"
	"github.com/farscale/farscale/test/yandex"
)

// The shared cluster has neither the Gateway API nor Gwin's kinds.
func TestTrafficOfAServiceCausesNoFastDiscovery(t *testing.T) {
	t.Parallel()
	namespace, server, h := shared.Namespace(t), cluster.NewPrometheus(t), newHistory()
	shared.Apply(t, namespace, `
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {clusterIP: None}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web}, spec: {ingressClassName: nginx,
  rules: [{host: example.com, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}}`)
	h.add(constantly(1), nginxBeat, `pod="one"`)
	h.add(rising(250), "%s", documentedControllers()[0].requests(namespace, "web", 2, `pod="one"`))
	server.Serve(t, cluster.Target{HonorLabels: true}, h.exposition)

	cfg := trafficConfig(config.Prometheus{Name: "main", URL: server.URL})
	cfg.Yandex = yandex.New(t).Config(nil) // With this, the reading looks for ServicePolicies too.
	live := enginetest.NewLive(t, shared.Config, cfg)
	cluster.Eventually(t, func() error {
		got, err := live.Read(t.Context(), trafficCaller(namespace, "object=Service/web"))
		if err == nil && (got.Value < 249 || got.Value > 251) {
			err = fmt.Errorf("read %v, want 250", got.Value)
		}
		return err
	})

	// One read refreshes the kinds once a minute. The fast discovery is a second one.
	wantDiscoveries := func(count int) {
		t.Helper()
		cluster.Must(t, testutil.CollectAndCompare(live.Reads, strings.NewReader(fmt.Sprintf(`
# HELP farscale_backend_reads Distinct reads being kept fresh.
# TYPE farscale_backend_reads gauge
farscale_backend_reads{backend="discovery"} %d
farscale_backend_reads{backend="prometheus"} 1
`, count)), "farscale_backend_reads"))
	}
	wantDiscoveries(1)

	_, err := live.Read(t.Context(), trafficCaller(namespace, "object=HTTPRoute/web"))
	sourcetest.WantFault(t, err, fault.NotFound, "install its CRD")
	wantDiscoveries(2)
}
