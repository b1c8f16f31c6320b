package metricsapi

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube/internal/account"
)

func TestOnlyAnAdaptersOwnWordIsAMissingMetric(t *testing.T) {
	status := func(message string) string {
		return `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"NotFound","code":404,"message":"` + message + `"}`
	}
	const value = `{"describedObject":{"name":"web"},"value":"1"}`
	for name, c := range map[string]struct {
		code  int
		body  string
		class fault.Class
	}{
		"missing metric": {404, status("the server could not find the metric requests for pods"), ""},
		"empty list":     {200, `{"kind":"MetricValueList"}`, ""},
		"unknown path":   {404, status("the server could not find the requested resource"), fault.Unavailable},
		"plain page":     {404, "404 page not found", fault.Unavailable},
		"another kind":   {200, `{"kind":"PodList","items":[]}`, fault.Unavailable},
		"cut short":      {200, `{"kind":"MetricValueList","items":[` + value, fault.Unavailable},
		"adapter down":   {503, "service unavailable", fault.Unavailable},
		"forbidden":      {403, "forbidden", fault.PermissionDenied},
		"twice":          {200, `{"kind":"MetricValueList","items":[` + value + "," + value + `]}`, fault.FailedPrecondition},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				switch r.URL.Path {
				case "/apis/custom.metrics.k8s.io":
					_, _ = io.WriteString(w, `{"preferredVersion":{"version":"v1beta2"}}`)
				case "/apis/custom.metrics.k8s.io/v1beta2/namespaces/shop/pods/*/requests":
					w.WriteHeader(c.code)
					_, _ = io.WriteString(w, c.body)
				default:
					t.Errorf("unexpected path %s", r.URL.Path)
				}
			}))
			defer server.Close()
			api, err := New(&rest.Config{Host: server.URL}, server.Client(), account.Server, config.Default(), nil)
			if err != nil {
				t.Fatal(err)
			}
			samples, err := api.customMetric(t.Context(), Query{Namespace: "shop", Kind: kinds.Pods, Metric: "requests", Pods: labels.Everything(), Selector: labels.Everything()})
			if len(samples) > 0 || fault.ClassOf(err) != c.class {
				t.Errorf("got %v, %v, want no sample and class %q", samples, err, c.class)
			}
		})
	}
}
