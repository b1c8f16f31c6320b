package metricsapi

import (
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube/internal/account"
)

// fetchTime stands for the samples of a pod.
type fetchTime struct{ time.Time }

func (fetchTime) Len() int { return 1 }

// metrics-server's own default is a sample a minute, so one can be that old when it is fetched.
func TestAStandbysSamplesStayUsable(t *testing.T) {
	standby := backend.Asker{Namespace: "shop", Purpose: backend.Standby}
	for name, fetched := range map[string]func(*testing.T, *Client) (time.Time, error){
		"pod metrics": func(t *testing.T, c *Client) (time.Time, error) {
			t.Helper()
			samples, err := PodSamples(t.Context(), c, standby, "shop", podCounts{}, func(io.Reader, map[string]fetchTime) (map[string]fetchTime, error) {
				return map[string]fetchTime{"shop": {time.Now()}}, nil
			})
			return samples.Time, err
		},
		"custom metrics": func(t *testing.T, c *Client) (time.Time, error) {
			t.Helper()
			samples, err := c.CustomMetric(t.Context(), standby, Query{
				Namespace: "shop", Kind: kinds.Services, Name: "web", Metric: "requests", Pods: labels.Everything(), Selector: labels.Everything(),
			})
			if err != nil {
				return time.Time{}, err
			}
			return samples[0].At, nil
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			adapter, cfg := &fakeAdapter{}, config.Default()
			adapter.state.Store(&loaded)
			cfg.Freshness.Metrics.Refresh = time.Minute
			transport := map[string]http.RoundTripper{"pod metrics": &metricsRig{reads: map[string]int{}}, "custom metrics": adapter}[name]
			client, err := New(&rest.Config{Host: "127.0.0.1", QPS: -1}, &http.Client{Transport: transport}, account.Server, cfg, backend.NewReader(t.Context(), cfg.Freshness, cfg.Limits))
			if err != nil {
				t.Fatal(err)
			}
			for range 600 {
				at, err := fetched(t, client)
				if age := time.Since(at) + time.Minute; err != nil || age > cfg.Freshness.Metrics.MaxAge {
					t.Errorf("%s: got a sample %s old, and %v", name, age, err)
					return
				}
				time.Sleep(time.Second)
			}
		})
	}
}
