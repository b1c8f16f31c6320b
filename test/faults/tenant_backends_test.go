//go:build e2e

package faults

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// sampledPod is the one pod in each namespace that has metrics.
const sampledPod = "sampled"

// slowMetricsServer answers for a namespace at once, and for the cluster in 6 s.
func slowMetricsServer() http.Handler {
	answer := func(w http.ResponseWriter, namespaces ...string) {
		var items []string
		for _, namespace := range namespaces {
			items = append(items, fmt.Sprintf(`{"metadata": {"namespace": %q, "name": %q}, "timestamp": %q, "window": "1s",
				"containers": [{"name": "app", "usage": {"cpu": "1m", "memory": "85Mi"}}]}`, namespace, sampledPod, time.Now().Format(time.RFC3339)))
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"kind": "PodMetricsList", "apiVersion": "metrics.k8s.io/v1beta1", "items": [%s]}`, strings.Join(items, ","))
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/apis/metrics.k8s.io/v1beta1", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": "metrics.k8s.io/v1beta1",
			"resources": [{"name": "pods", "kind": "PodMetrics", "namespaced": true, "verbs": ["list"]}]}`)
	})
	mux.HandleFunc("/apis/metrics.k8s.io/v1beta1/namespaces/{namespace}/pods", func(w http.ResponseWriter, r *http.Request) { answer(w, r.PathValue("namespace")) })
	mux.HandleFunc("/apis/metrics.k8s.io/v1beta1/pods", func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-r.Context().Done():
		case <-time.After(6 * time.Second):
			answer(w, "quiet", greedyNamespace)
		}
	})
	return mux
}

// troubledPrometheus answers as the name of the query's metric says.
type troubledPrometheus struct {
	*httptest.Server
	whileBusy atomic.Int32
}

func newTroubledPrometheus(t *testing.T) *troubledPrometheus {
	p := &troubledPrometheus{}
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		const vector = `{"status": "success", %s "data": {"resultType": "vector", "result": [{"metric": {}, "value": %s}]}}`
		w.Header().Set("Content-Type", "application/json")
		switch metric, _, _ := strings.Cut(r.FormValue("query"), "{"); metric {
		case "busy":
			p.whileBusy.Add(1)
			w.Header().Set("Retry-After", "120")
			w.WriteHeader(http.StatusTooManyRequests)
		case "null":
			_, _ = fmt.Fprintf(w, vector, "", "null")
		case "partial":
			_, _ = fmt.Fprintf(w, vector, `"isPartial": true,`, `[0, "1"]`)
		default:
			w.WriteHeader(http.StatusUnprocessableEntity)
		}
	}))
	t.Cleanup(p.Close)
	return p
}
