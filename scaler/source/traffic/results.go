package traffic

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/backend/prometheus"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/source"
)

// results writes each query once, and indexes each answer once.
type results struct {
	servers   *prometheus.Servers
	trusted   map[string]config.Controller
	freshness config.Freshness

	mu      sync.Mutex
	entries map[resultKey]*resultEntry
}

type resultKey struct {
	server     *prometheus.Server
	controller controllerName
	window     time.Duration
	latency    bool
	namespaces string
}

type resultEntry struct {
	query  string
	expiry *time.Timer

	mu     sync.Mutex
	latest backend.Answer[*result]
}

func newResults(cfg config.Config, servers *prometheus.Servers) *results {
	return &results{servers: servers, trusted: cfg.Traffic, freshness: cfg.Freshness, entries: map[resultKey]*resultEntry{}}
}

// namespacePattern is "" for the few usual windows, whose query covers the whole cluster.
// Any other window covers only the subject's namespaces. Otherwise each new window
// that a tenant typed would cost a query over everybody's series.
func namespacePattern(s *subject) string {
	if slices.Contains([]time.Duration{minWindow, time.Minute, defaultWindow, 5 * time.Minute}, s.window) {
		return ""
	}
	return strings.Join(s.namespaces(), "|")
}

func (all *results) get(ctx context.Context, request *source.Request, c controller, key resultKey) (backend.Answer[*result], error) {
	e := all.entry(c, key)
	request.Evidence.Readf("from Prometheus %s: %s", key.server.Name(), e.query)
	ask := key.server.QueryGrouped
	if key.namespaces != "" {
		ask = key.server.Query
	}
	answer, err := ask(ctx, request.Cluster.Asker, e.query)
	if err != nil {
		return backend.Answer[*result]{}, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if answer.At.After(e.latest.At) {
		e.latest = backend.Answer[*result]{Value: newResult(c, answer.Value), At: answer.At}
	}
	return e.latest, nil
}

func (all *results) entry(c controller, key resultKey) *resultEntry {
	all.mu.Lock()
	defer all.mu.Unlock()
	if e := all.entries[key]; e != nil {
		e.expiry.Reset(all.freshness.Idle)
		return e
	}
	q := query{
		exports: c.exports(), window: key.window, latency: key.latency, namespaces: key.namespaces,
		matchers: matchersOf(key.server.Matchers(), all.trusted[string(key.controller)].Matchers),
	}
	e := &resultEntry{query: q.String(), expiry: time.AfterFunc(all.freshness.Idle, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		delete(all.entries, key)
	})}
	all.entries[key] = e
	return e
}
