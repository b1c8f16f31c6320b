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
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/prometheus/common/model"
)

// Prometheus is a real Prometheus that scrapes every second, or a VictoriaMetrics in its place.
type Prometheus struct {
	*Process
	// URL is where to query. It is that of Thanos Query, if one is in front.
	URL string
	// IsVictoriaMetrics is for the few tests whose right answer differs in MetricsQL.
	IsVictoriaMetrics bool

	address             Address
	configFile, storage string
	externalLabels      map[string]string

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

	// mayFail marks an Exporter.
	mayFail bool
}

// PrometheusURL is where Prometheus serves once it is started.
func (c *Cluster) PrometheusURL() string { return c.prometheus.URL() }

// Prometheus starts the Prometheus that all the cluster's tests share.
func (c *Cluster) Prometheus(ctx context.Context) (*Prometheus, error) {
	return once(c, "prometheus", func() (*Prometheus, error) {
		p := &Prometheus{address: c.prometheus}
		if err := p.start(ctx, c.Dir); err != nil {
			return nil, err
		}
		c.adopt(p.Process)
		return p, nil
	})
}

// NewPrometheus starts a Prometheus for one test. It needs no cluster. QUERY_BACKEND
// chooses what answers the test's queries.
func NewPrometheus(t testing.TB, extraArgs ...string) *Prometheus {
	t.Helper()
	switch backend := os.Getenv("QUERY_BACKEND"); backend {
	case "", "prometheus":
		return startForTest(t, &Prometheus{}, extraArgs...)
	case "victoriametrics":
		// By default it answers as of 30 s ago, and tests date their samples from now.
		return NewVictoriaMetrics(t, "-search.latencyOffset=0s")
	case "thanos":
		store := NewThanosStore(t, map[string]string{ReplicaLabel: "a"}, extraArgs...)
		store.URL = NewThanosQuery(t, ThanosOptions{Strict: true, Deduplicate: true}, store)
		return store.Prometheus
	default:
		t.Fatalf("QUERY_BACKEND is %q: set it to prometheus, victoriametrics or thanos", backend)
		return nil
	}
}

// NewVictoriaMetrics starts a single-node VictoriaMetrics for one test. It does its own scraping.
func NewVictoriaMetrics(t testing.TB, extraArgs ...string) *Prometheus {
	t.Helper()
	return startForTest(t, &Prometheus{IsVictoriaMetrics: true}, extraArgs...)
}

func startForTest(t testing.TB, p *Prometheus, extraArgs ...string) *Prometheus {
	t.Helper()
	p.address = FreeAddress()
	Must(t, p.start(t.Context(), t.TempDir(), extraArgs...))
	killAfterTest(t, p.Process)
	return p
}

func (p *Prometheus) start(ctx context.Context, dir string, extraArgs ...string) error {
	data, err := os.MkdirTemp(dir, "prometheus-")
	if err != nil {
		return err
	}
	p.URL, p.targets = p.address.URL(), map[string]Target{}
	p.configFile, p.storage = filepath.Join(data, "config.json"), filepath.Join(data, "tsdb")
	if err := p.writeConfig(); err != nil {
		return err
	}
	command := Command{Program: "prometheus", Args: []string{
		"--config.file=" + p.configFile,
		"--storage.tsdb.path=" + p.storage,
		"--web.listen-address=" + p.address.String(),
		"--web.enable-lifecycle",
	}}
	if p.IsVictoriaMetrics {
		command = Command{Program: "victoria-metrics", Args: []string{
			"-promscrape.config=" + p.configFile,
			"-storageDataPath=" + p.storage,
			"-httpListenAddr=" + p.address.String(),
		}}
	}
	command.Args, command.Ready = append(command.Args, extraArgs...), HTTPReady(p.address.URL()+"/-/ready")
	p.Process, err = StartProcess(ctx, dir, command)
	return err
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

// AddTargets returns once queries see a scrape of each target. Prometheus takes up to 10 s to notice new ones.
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
	return remove, Poll(ctx, Patience, func(ctx context.Context) error {
		if err := p.scraped(ctx, pools); err != nil {
			return err
		}
		return p.shown(ctx, targets)
	})
}

func (p *Prometheus) reconfigure(ctx context.Context, change func()) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	if err := p.writeConfig(); err != nil || !p.Running() {
		return err
	}
	_, err := fetch(ctx, http.DefaultClient, http.MethodPost, p.address.URL()+"/-/reload")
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
		// These two make VictoriaMetrics treat samples that carry their own times as Prometheus
		// does. It would ignore the times, and mark a series stale when one scrape lacks it.
		HonorTimestamps bool `json:"honor_timestamps"`
		NoStaleMarkers  bool `json:"no_stale_markers,omitempty"`
	}
	configs := []scrapeConfig{}
	for _, pool := range slices.Sorted(maps.Keys(p.targets)) {
		target := p.targets[pool]
		labels := map[string]string{"job": cmp.Or(target.Job, "test")}
		maps.Copy(labels, target.Labels)
		configs = append(configs, scrapeConfig{
			JobName:         pool,
			MetricsPath:     cmp.Or(target.Path, "/metrics"),
			HonorLabels:     target.HonorLabels,
			StaticConfigs:   []staticConfig{{Targets: []string{target.Address}, Labels: labels}},
			HonorTimestamps: true,
			NoStaleMarkers:  p.IsVictoriaMetrics && !target.mayFail,
		})
	}
	type globalConfig struct {
		ScrapeInterval string            `json:"scrape_interval"`
		ExternalLabels map[string]string `json:"external_labels,omitempty"`
	}
	encoded, err := json.Marshal(struct {
		Global        globalConfig   `json:"global"`
		ScrapeConfigs []scrapeConfig `json:"scrape_configs"`
	}{globalConfig{"1s", p.externalLabels}, configs})
	if err != nil {
		return err
	}
	return replaceFile(p.configFile, encoded)
}

func (p *Prometheus) scraped(ctx context.Context, pools []string) error {
	body, err := fetch(ctx, http.DefaultClient, http.MethodGet, p.address.URL()+"/api/v1/targets?state=active")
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

// shown fails until queries see the targets. Only Prometheus itself shows a scrape at once.
func (p *Prometheus) shown(ctx context.Context, targets []Target) error {
	if p.IsVictoriaMetrics {
		if _, err := fetch(ctx, http.DefaultClient, http.MethodGet, p.URL+"/internal/force_flush"); err != nil {
			return err
		}
	}
	for _, target := range targets {
		query := fmt.Sprintf("last_over_time(up{instance=%q}[1m])", cmp.Or(target.Labels["instance"], target.Address))
		answer, err := Query(ctx, p.URL, query)
		if err != nil {
			return err
		}
		if len(answer.Series) == 0 {
			return fmt.Errorf("%s is scraped, but %s has no series", target.Address, query)
		}
	}
	return nil
}

// Answer is a server's own answer to a query.
type Answer struct {
	Series   model.Vector
	Warnings []string
}

// Query asks a server directly, without farscale.
func Query(ctx context.Context, server, query string) (Answer, error) {
	body, err := fetch(ctx, http.DefaultClient, http.MethodGet, server+"/api/v1/query?query="+url.QueryEscape(query))
	if err != nil {
		return Answer{}, err
	}
	var answer struct {
		Data     struct{ Result model.Vector }
		Warnings []string
	}
	err = json.Unmarshal(body, &answer)
	return Answer{answer.Data.Result, answer.Warnings}, err
}
