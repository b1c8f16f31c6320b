// Package enginetest wires an engine for a test, as the command line does.
// Everything that it starts stops when the test ends.
package enginetest

import (
	"log/slog"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/engine"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/source"
)

// New returns an engine on view, with all of farscale's sources.
func New(tb testing.TB, view kube.View, cfg config.Config) *engine.Engine {
	tb.Helper()
	return WithSources(tb, view, cfg, Sources(tb, cfg))
}

// WithSources returns an engine on view, with only the given sources.
func WithSources(tb testing.TB, view kube.View, cfg config.Config, sources map[string]source.Source) *engine.Engine {
	return engine.New(tb.Context(), view, cfg, sources, slog.New(slog.DiscardHandler))
}

// Sources returns all of farscale's sources, by name.
func Sources(tb testing.TB, cfg config.Config) map[string]source.Source {
	tb.Helper()
	return sourcesOn(tb, cfg, newReader(tb, cfg))
}

// Live is an engine on a real API server, with the parts that have metrics of their own.
type Live struct {
	*engine.Engine
	Cluster *kube.Live
	Reads   *backend.Reader
}

// NewLive returns an engine that watches a cluster, with all of farscale's sources.
func NewLive(tb testing.TB, cluster *rest.Config, cfg config.Config) Live {
	tb.Helper()
	reads := newReader(tb, cfg)
	view, err := kube.NewLive(tb.Context(), cluster, cfg, reads, slog.New(slog.DiscardHandler))
	if err != nil {
		tb.Fatal(err)
	}
	return Live{WithSources(tb, view, cfg, sourcesOn(tb, cfg, reads)), view, reads}
}

func newReader(tb testing.TB, cfg config.Config) *backend.Reader {
	return backend.NewReader(tb.Context(), cfg.Freshness, cfg.Limits)
}

func sourcesOn(tb testing.TB, cfg config.Config, reads *backend.Reader) map[string]source.Source {
	tb.Helper()
	sources, err := engine.Sources(cfg, reads)
	if err != nil {
		tb.Fatal(err)
	}
	return sources
}
