package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

// Prometheus is a real Prometheus that scrapes every second.
type Prometheus struct {
	*Process
	URL string

	configFile, storage string

	mu      sync.Mutex
	targets map[string]Target
	added   int
}

// Target is something to scrape.
type Target struct {
	// Job is the job label, which targets may share; the default is "test".
	Job string
	// Address is a host:port on loopback, and Path defaults to /metrics.
	Address, Path string
	// Labels are added to every series, as service discovery adds namespace and pod.
	Labels map[string]string
	// HonorLabels keeps a series' own label on a clash, in place of renaming it to exported_NAME.
	HonorLabels bool
}

// PrometheusURL is where Prometheus serves once it is started.
func (c *Cluster) PrometheusURL() string { return c.prometheus.URL() }

// Prometheus starts the Prometheus that all the cluster's tests share.
func (c *Cluster) Prometheus(ctx context.Context) (*Prometheus, error) {
	return once(c, "prometheus", func() (*Prometheus, error) {
		p, err := startPrometheus(ctx, c.Dir, c.prometheus)
		if err != nil {
			return nil, err
		}
		c.adopt(p.Process)
		return p, nil
	})
}

// NewPrometheus starts a Prometheus for one test. It needs no cluster.
func NewPrometheus(t testing.TB, extraArgs ...string) *Prometheus {
	t.Helper()
	p, err := startPrometheus(t.Context(), t.TempDir(), FreeAddress(), extraArgs...)
	Must(t, err)
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("Prometheus's log ends:\n%s", lastLines(p.Log(), "", 10))
		}
	})
	return p
}

func startPrometheus(ctx context.Context, dir string, address Address, extraArgs ...string) (*Prometheus, error) {
	data, err := os.MkdirTemp(dir, "prometheus-")
	if err != nil {
		return nil, err
	}
	p := &Prometheus{URL: address.URL(), configFile: filepath.Join(data, "config.json"), storage: filepath.Join(data, "tsdb"), targets: map[string]Target{}}
	if err := p.writeConfig(); err != nil {
		return nil, err
	}
	p.Process, err = StartProcess(ctx, dir, Command{
		Program: "prometheus",
		Args: append([]string{
			"--config.file=" + p.configFile,
			"--storage.tsdb.path=" + p.storage,
			"--web.listen-address=" + address.String(),
			"--web.enable-lifecycle",
		}, extraArgs...),
		Ready: HTTPReady(p.URL + "/-/ready"),
	})
	return p, err
}

// DeleteData empties the storage of a stopped Prometheus, as the loss of an emptyDir does.
func (p *Prometheus) DeleteData() error { return os.RemoveAll(p.storage) }

// Serve has Prometheus scrape the text that exposition returns, until the test ends.
func (p *Prometheus) Serve(t testing.TB, target Target, exposition func() string) *httptest.Server {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		_, _ = io.WriteString(w, exposition()+"\n")
	}))
	t.Cleanup(server.Close)
	target.Address = server.Listener.Addr().String()
	p.Scrape(t, target)
	return server
}

// Scrape adds targets until the test ends.
func (p *Prometheus) Scrape(t testing.TB, targets ...Target) {
	t.Helper()
	remove, err := p.AddTargets(t.Context(), targets...)
	Must(t, err)
	cleanUp(t, remove)
}

// AddTargets returns once each target has been scraped. Prometheus takes up to 10 s to notice new ones.
func (p *Prometheus) AddTargets(ctx context.Context, targets ...Target) (remove func(context.Context) error, err error) {
	var pools []string
	err = p.reconfigure(ctx, func() {
		for _, target := range targets {
			p.added++
			pool := fmt.Sprintf("target-%d", p.added)
			p.targets[pool] = target
			pools = append(pools, pool)
		}
	})
	if err != nil {
		return nil, err
	}
	remove = func(ctx context.Context) error {
		return p.reconfigure(ctx, func() {
			maps.DeleteFunc(p.targets, func(pool string, _ Target) bool { return slices.Contains(pools, pool) })
		})
	}
	return remove, Poll(ctx, Patience, func(ctx context.Context) error { return p.scraped(ctx, pools) })
}

func (p *Prometheus) reconfigure(ctx context.Context, change func()) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	if err := p.writeConfig(); err != nil || !p.Running() {
		return err
	}
	_, err := fetch(ctx, http.DefaultClient, http.MethodPost, p.URL+"/-/reload")
	return err
}

func (p *Prometheus) writeConfig() error {
	type staticConfig struct {
		Targets []string          `json:"targets"`
		Labels  map[string]string `json:"labels"`
	}
	type scrapeConfig struct {
		JobName       string         `json:"job_name"`
		MetricsPath   string         `json:"metrics_path"`
		HonorLabels   bool           `json:"honor_labels"`
		StaticConfigs []staticConfig `json:"static_configs"`
	}
	configs := []scrapeConfig{}
	for _, pool := range slices.Sorted(maps.Keys(p.targets)) {
		target := p.targets[pool]
		labels := map[string]string{"job": cmp.Or(target.Job, "test")}
		maps.Copy(labels, target.Labels)
		configs = append(configs, scrapeConfig{
			JobName:       pool,
			MetricsPath:   cmp.Or(target.Path, "/metrics"),
			HonorLabels:   target.HonorLabels,
			StaticConfigs: []staticConfig{{Targets: []string{target.Address}, Labels: labels}},
		})
	}
	encoded, err := json.Marshal(configs)
	if err != nil {
		return err
	}
	return replaceFile(p.configFile, fmt.Appendf(nil, `{"global": {"scrape_interval": "1s"}, "scrape_configs": %s}`, encoded))
}

func (p *Prometheus) scraped(ctx context.Context, pools []string) error {
	body, err := fetch(ctx, http.DefaultClient, http.MethodGet, p.URL+"/api/v1/targets?state=active")
	if err != nil {
		return err
	}
	type status struct{ ScrapePool, ScrapeURL, Health, LastError string }
	var answer struct {
		Data struct{ ActiveTargets []status }
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return err
	}
	for _, pool := range pools {
		i := slices.IndexFunc(answer.Data.ActiveTargets, func(s status) bool { return s.ScrapePool == pool })
		if i < 0 {
			return fmt.Errorf("%s is not among Prometheus's targets", pool)
		}
		if s := answer.Data.ActiveTargets[i]; s.Health != "up" {
			return fmt.Errorf("the target %s is %s: %s", s.ScrapeURL, s.Health, s.LastError)
		}
	}
	return nil
}
