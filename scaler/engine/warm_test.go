package engine

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/farscale/farscale/internal/fixture"
	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

// scripted is a source whose every trigger reads with one function.
type scripted struct {
	echo
	read func(context.Context, *source.Request) (float64, error)
}

func (s scripted) Parse(*source.Metadata) source.Trigger { return s }

func (s scripted) Read(ctx context.Context, request *source.Request) (source.Reading, error) {
	value, err := s.read(ctx, request)
	return source.Reading{Value: value}, err
}

func scriptedEngine(t *testing.T, triggers int, read func(context.Context, *source.Request) (float64, error)) *Engine {
	t.Helper()
	var objects []string
	for i := range triggers {
		objects = append(objects, fixture.ScaledObject{Name: fmt.Sprint("s", i), Triggers: []string{"{type: external, metadata: {source: scripted}}"}}.String())
	}
	sources := map[string]source.Source{"scripted": scripted{read: read}}
	return New(t.Context(), sourcetest.View(t, objects...), config.Default(), sources, slog.New(slog.DiscardHandler))
}

func TestWarmWaitsForOneCallToABackend(t *testing.T) {
	for takes, want := range map[time.Duration]fault.Class{7 * time.Second: "", time.Hour: fault.Unavailable} {
		synctest.Test(t, func(t *testing.T) {
			cfg := config.Default()
			reads := backend.NewReader(t.Context(), cfg.Freshness, cfg.Limits)
			fetch := func(ctx context.Context) (float64, error) {
				select {
				case <-time.After(takes):
					return 1, nil
				case <-ctx.Done():
					return 0, ctx.Err()
				}
			}
			e := scriptedEngine(t, 500, func(ctx context.Context, request *source.Request) (float64, error) {
				answer, err := backend.Get(ctx, reads, request.Cluster.Asker, backend.Read[float64]{
					Backend: "test", Key: request.Caller.Name, Refresh: time.Minute, MaxAge: time.Hour, Fetch: fetch,
				})
				return answer.Value, err
			})

			started := time.Now()
			e.Warm(t.Context())
			if took, most := time.Since(started), cfg.Freshness.FirstRead+min(takes, cfg.Freshness.BackendTimeout)+warmPause; took > most {
				t.Errorf("warming took %s, want at most %s", took, most)
			}
			for i := range 500 {
				_, err := e.Read(t.Context(), source.Caller{Name: fmt.Sprint("s", i), Metadata: keys{"source": "scripted"}})
				if fault.ClassOf(err) != want {
					t.Fatalf("with a backend that takes %s, the first call got %v, want %q", takes, err, want)
				}
			}
		})
	}
}

func TestWarmOutlivesATriggersBug(t *testing.T) {
	read := 0
	scriptedEngine(t, 3, func(context.Context, *source.Request) (float64, error) {
		read++
		panic("a bug")
	}).Warm(t.Context())
	if read != 3 {
		t.Errorf("%d triggers were read, want all 3", read)
	}
}
