package kube

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube/internal/account"
	"github.com/farscale/farscale/scaler/kube/internal/metricsapi"
	"github.com/farscale/farscale/scaler/kube/internal/overload"
	"github.com/farscale/farscale/scaler/kube/internal/watch"
)

// Account is the identity with which a cluster is read. It decides what an error advises.
type Account = account.Account

// The accounts.
const (
	ServerAccount          = account.Server
	UserAccount            = account.User
	ProxyControllerAccount = account.ProxyController
)

// Live is the View of a running cluster. It watches a kind from the first time
// that a trigger needs it, until none has for a while.
type Live struct {
	discovery *watch.Discovery
	watches   *watch.Set
	metrics   *metricsapi.Client
}

// NewLive returns the server's view, which makes no request until it is read. It stops with ctx.
func NewLive(ctx context.Context, cluster *rest.Config, cfg config.Config, reads *backend.Reader, log *slog.Logger) (*Live, error) {
	return NewLiveAs(ctx, ServerAccount, cluster, cfg, reads, log)
}

// NewLiveAs is NewLive for any account.
func NewLiveAs(ctx context.Context, as Account, cluster *rest.Config, cfg config.Config, reads *backend.Reader, log *slog.Logger) (*Live, error) {
	cluster = rest.CopyConfig(cluster)
	cluster.UserAgent = "farscale"
	cluster.Timeout = 0
	cluster.QPS = -1 // Our requests are bounded by kinds and intervals, and the API server queues them fairly.
	cluster.WarningHandlerWithContext = rest.NoWarnings{}
	cluster.Wrap(func(next http.RoundTripper) http.RoundTripper { return overload.Transport(next, cfg.Limits.RetryAfter) })
	client, err := rest.HTTPClientFor(cluster)
	if err != nil {
		return nil, fmt.Errorf("connecting to the cluster: %w", err)
	}
	options := watch.Options{Account: as, Freshness: cfg.Freshness, Log: log}
	l := &Live{
		discovery: &watch.Discovery{Options: options, Reads: reads},
		watches:   watch.NewSet(ctx, cluster, client, cfg.Limits, options),
	}
	if l.discovery.Client, err = discovery.NewDiscoveryClientForConfigAndClient(cluster, client); err != nil {
		return nil, fmt.Errorf("connecting to the cluster: %w", err)
	}
	if l.metrics, err = metricsapi.New(cluster, client, as, cfg, reads); err != nil {
		return nil, fmt.Errorf("connecting to the cluster: %w", err)
	}
	return l, nil
}

// Now implements View.
func (*Live) Now() time.Time { return time.Now() }

// Recorded implements View.
func (*Live) Recorded() bool { return false }

// Describe implements prometheus.Collector.
func (l *Live) Describe(descs chan<- *prometheus.Desc) { l.watches.Describe(descs) }

// Collect implements prometheus.Collector.
func (l *Live) Collect(out chan<- prometheus.Metric) { l.watches.Collect(out) }

func (l *Live) kind(ctx context.Context, asker backend.Asker, name kinds.Name, optional bool) (kinds.Kind, error) {
	return l.discovery.Find(ctx, asker, name, optional)
}

func (l *Live) open(ctx context.Context, asker backend.Asker, request tableRequest) (opened, error) {
	watched, err := l.watches.Store(ctx, asker, request.kind, request.only, request.shape.stored())
	return opened{store: watched}, err
}

func (l *Live) podSamples(ctx context.Context, asker backend.Asker, namespace string, pods metricsapi.PodCounts) (*Usage, error) {
	return metricsapi.PodSamples(ctx, l.metrics, asker, namespace, pods, parseSamples)
}

func (l *Live) customMetric(ctx context.Context, asker backend.Asker, query MetricQuery) ([]MetricSample, error) {
	return metricSamplesOf(l.metrics.CustomMetric(ctx, asker, query.request()))
}
