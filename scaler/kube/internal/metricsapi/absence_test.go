package metricsapi

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube/internal/account"
)

// adapterState is what prometheus-adapter answers about the metric requests.
type adapterState struct {
	// lists is the one metric in its list, if any.
	lists string
	// serves ends the one path that has a sample, if any.
	serves string
	down   bool
}

var (
	loaded         = adapterState{lists: "requests", serves: "/services/web/requests"}
	noSeries       = adapterState{lists: "requests"}
	neighbourOnly  = adapterState{lists: "requests", serves: "/shop/services/*/requests"}
	elsewhereOnly  = adapterState{lists: "requests", serves: "/namespaces/*/metrics/requests"}
	longIdle       = adapterState{lists: "up"}
	justStarted    = adapterState{}
	prometheusDown = adapterState{lists: "requests", down: true}
)

type fakeAdapter struct{ state atomic.Pointer[adapterState] }

func (a *fakeAdapter) RoundTrip(r *http.Request) (*http.Response, error) {
	w, state := httptest.NewRecorder(), a.state.Load()
	w.Header().Set("Content-Type", "application/json")
	code, body := http.StatusOK, "{}"
	switch path := strings.TrimPrefix(r.URL.Path, "/apis/"+CustomGroup); {
	case path == "":
		body = `{"preferredVersion":{"version":"v1beta2"}}`
	case path == "/v1beta2":
		if state.lists != "" {
			body = fmt.Sprintf(`{"resources":[{"name":"services/%s"}]}`, state.lists)
		}
	case state.down:
		code = http.StatusInternalServerError
	case state.serves != "" && strings.HasSuffix(path, state.serves):
		body = fmt.Sprintf(`{"kind":"MetricValueList","items":[{"describedObject":{"name":"web"},"timestamp":%q,"value":"5"}]}`, time.Now().Format(time.RFC3339))
	default:
		code, body = http.StatusNotFound, `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"NotFound","code":404,"message":"the server could not find the metric"}`
	}
	w.WriteHeader(code)
	_, _ = w.WriteString(body)
	return w.Result(), nil
}

func TestWhenAnAbsentSampleCounts(t *testing.T) {
	// In each phase, the adapter has a state for some seconds, and every reading is among want.
	// The wait is 150 s, and fetches are up to 16.5 s apart, so it can end between 133 and 167 s.
	type phase struct {
		state   adapterState
		seconds int
		want    string
	}
	for name, phases := range map[string][]phase{
		"idle for long":                 {{longIdle, 400, "none"}},
		"idle beside a neighbour":       {{neighbourOnly, 400, "none"}},
		"idle beside another namespace": {{elsewhereOnly, 400, "none"}},
		"load ends":                     {{loaded, 60, "sample"}, {noSeries, 130, "sample"}, {noSeries, 37, "sample none"}, {noSeries, 400, "none"}},
		"idle through a short outage":   {{longIdle, 60, "none"}, {prometheusDown, 120, "none"}, {longIdle, 400, "none"}},
		"idle through a long outage": {
			{longIdle, 60, "none"}, {prometheusDown, 300, "none down"}, {longIdle, 133, "down unconfirmed"}, {longIdle, 34, "unconfirmed none"}, {longIdle, 60, "none"},
		},
		"the adapter restarts":               {{loaded, 60, "sample"}, {justStarted, 600, "sample unconfirmed"}, {loaded, 17, "sample unconfirmed"}, {loaded, 60, "sample"}},
		"its Prometheus restarts fast":       {{loaded, 60, "sample"}, {neighbourOnly, 125, "sample"}, {loaded, 200, "sample"}},
		"its Prometheus restarts":            {{loaded, 60, "sample"}, {prometheusDown, 300, "sample down"}, {neighbourOnly, 133, "down unconfirmed"}},
		"a new replica, a new adapter":       {{justStarted, 600, "unconfirmed"}, {longIdle, 133, "unconfirmed"}, {longIdle, 34, "unconfirmed none"}, {longIdle, 60, "none"}},
		"a new replica, an empty Prometheus": {{noSeries, 150, "unconfirmed"}, {noSeries, 17, "unconfirmed none"}, {noSeries, 60, "none"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				adapter, cfg := &fakeAdapter{}, config.Default()
				client, err := New(&rest.Config{Host: "127.0.0.1", QPS: -1}, &http.Client{Transport: adapter}, account.Server, cfg, backend.NewReader(t.Context(), cfg.Freshness, cfg.Limits))
				if err != nil {
					t.Fatal(err)
				}
				query := Query{
					Namespace: "shop", Kind: kinds.Services, Name: "web", Metric: "requests", Pods: labels.Everything(), Selector: labels.Everything(), ConfirmAbsence: true,
				}
				for i, p := range phases {
					adapter.state.Store(&p.state)
					for second := range p.seconds {
						samples, err := client.CustomMetric(t.Context(), backend.Asker{Namespace: "shop"}, query)
						if got := outcomeOf(samples, err); !strings.Contains(p.want, got) {
							t.Fatalf("%d s into phase %d, got %s (%v), want one of: %s", second, i+1, got, err, p.want)
						}
						time.Sleep(time.Second)
					}
				}
			})
		})
	}
}

func outcomeOf(samples []Sample, err error) string {
	switch {
	case err != nil && fault.ClassOf(err) != fault.Unavailable:
		return "another fault"
	case errors.Is(err, ErrAbsenceUnconfirmed):
		return "unconfirmed"
	case err != nil:
		return "down"
	case len(samples) == 0:
		return "none"
	case time.Since(samples[0].At) > config.Default().Freshness.Metrics.MaxAge:
		return "stale"
	}
	return "sample"
}
