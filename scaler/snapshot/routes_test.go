package snapshot_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/farscale/farscale/internal/enginetest"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

const guests = `
  - {apiVersion: v1, kind: Service, metadata: {name: back, namespace: shop}}
  - apiVersion: gateway.networking.k8s.io/v1beta1
    kind: ReferenceGrant
    metadata: {name: guests, namespace: shop}
    spec: {from: [{kind: HTTPRoute, namespace: guest}], to: [{group: "", kind: Service}]}
  - apiVersion: gateway.networking.k8s.io/v1
    kind: HTTPRoute
    metadata: {name: visit, namespace: guest}
    spec: {parentRefs: [{name: edge, namespace: gateways}], rules: [{backendRefs: [{name: back, namespace: shop, port: 80}]}]}
  - {apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: leak, namespace: guest}}
`

// The controller is found from the saved objects alone, before any series is needed.
func TestRoutesLeadToTheSameController(t *testing.T) {
	prometheus := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"status": "success", "data": {"resultType": "vector", "result": []}}`)
	}))
	defer prometheus.Close()
	cfg := config.Default()
	cfg.Prometheus = []config.Prometheus{{Name: "main", URL: prometheus.URL, NamespaceLabels: config.DefaultNamespaceLabels()}}
	sources := enginetest.Sources(t, cfg)

	for object, controller := range map[string]string{"HTTPRoute/web": "istio", "Ingress/old": "ingress-nginx", "Service/back": "istio"} {
		cluster, _ := shop(t, "HTTPRoute/web", object, "kind: List\nitems:\n", "kind: List\nitems:"+guests)
		text, _ := take(t, cluster, "shop")
		explain := func(view kube.View) string {
			caller := source.Caller{Namespace: "shop", Name: "web", Metadata: map[string]string{"source": "traffic", "object": object, "targetValue": "1"}}
			_, evidence, err := enginetest.WithSources(t, view, cfg, sources).Explain(t.Context(), caller)
			return fmt.Sprint(evidence.Steps, err)
		}
		if live, saved := explain(cluster.View), explain(sourcetest.View(t, text)); live != saved || !strings.Contains(saved, "served by "+controller) {
			t.Errorf("%s reads\n%s\non the cluster, and\n%s\non the snapshot; want both served by %s", object, live, saved, controller)
		}
		if strings.Contains(text, "leak") || strings.Contains(text, "name: visit") != (object == "Service/back") {
			t.Errorf("for %s, the wrong routes of namespace guest were saved:\n%s", object, text)
		}
	}
}
