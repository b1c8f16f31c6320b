package engine

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/source"
)

// stream follows a trigger whose fault can be switched, on a snapshot file that can be rewritten.
type stream struct {
	*testing.T
	engine  *Engine
	caller  source.Caller
	file    string
	failing atomic.Bool
	pushes  atomic.Int32
}

const pushTrigger = "{type: external-push, metadata: {source: scripted}}"

func follow(t *testing.T, value float64, documents ...string) *stream {
	t.Helper()
	s := &stream{T: t, caller: from("default", keys{"source": "scripted"}), file: filepath.Join(t.TempDir(), "snapshot.yaml")}
	s.write(documents...)
	log := slog.New(slog.DiscardHandler)
	view, err := kube.OpenSnapshot(t.Context(), s.file, 1<<20, log)
	if err != nil {
		t.Fatal(err)
	}
	s.engine = New(t.Context(), view, config.Default(), map[string]source.Source{"scripted": scripted{read: func(context.Context, *source.Request) (float64, error) {
		if s.failing.Load() {
			return 0, fault.Down("the backend is down")
		}
		return value, nil
	}}}, log)
	go func() { _ = s.engine.Follow(t.Context(), s.caller, func() error { s.pushes.Add(1); return nil }) }()
	s.pushesIn(time.Second)
	return s
}

func (s *stream) write(documents ...string) {
	s.Helper()
	if err := os.WriteFile(s.file, []byte(strings.Join(documents, "\n---\n")), 0o600); err != nil {
		s.Fatal(err)
	}
}

// fail starts a fault that only a poll notices, as when data grows stale.
func (s *stream) fail() {
	s.failing.Store(true)
	_, _ = s.engine.Read(s.Context(), s.caller)
}

func (s *stream) pushesIn(period time.Duration) int32 {
	time.Sleep(period)
	synctest.Wait()
	return s.pushes.Swap(0)
}

func TestALastingFaultKeepsOnlyARunningTargetAlive(t *testing.T) {
	for name, c := range map[string]struct {
		spec     string
		replicas int
		pushes   int32
	}{
		"running":                    {"cooldownPeriod: 20", 3, 12},
		"the default cooldown":       {"", 3, 1},
		"asleep":                     {"cooldownPeriod: 20", 0, 0},
		"never stopped by KEDA":      {"cooldownPeriod: 20, minReplicaCount: 1", 3, 0},
		"an idle count":              {"cooldownPeriod: 20, minReplicaCount: 2, idleReplicaCount: 0", 3, 12},
		"at its idle count":          {"cooldownPeriod: 20, minReplicaCount: 2, idleReplicaCount: 0", 0, 0},
		"between idle and the least": {"cooldownPeriod: 20, minReplicaCount: 2, idleReplicaCount: 0", 1, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := follow(t, 0, scaledBy(c.spec, pushTrigger), running(c.replicas, c.replicas))
				s.fail()
				if got := s.pushesIn(59 * time.Second); got != c.pushes {
					t.Errorf("%d pushes in a minute, want %d", got, c.pushes)
				}
				s.failing.Store(false)
				if got := s.pushesIn(time.Hour); got != 0 {
					t.Errorf("%d pushes once it reads an honest zero", got)
				}
			})
		})
	}
}

func TestPushesFollowTheTarget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		object := scaledBy("cooldownPeriod: 20", pushTrigger)
		s := follow(t, 1, object, running(3, 3))
		s.fail()
		for _, step := range []struct {
			name      string
			documents []string
			pushes    bool
		}{
			{"running", []string{object, running(3, 3)}, true},
			{"the cluster cannot be read", []string{"["}, true},
			{"stopped by hand", []string{object, running(0, 3)}, false},
			{"unreadable again", []string{"[["}, false},
			{"started by hand", []string{object, running(10, 0)}, true},
			{"deleted", []string{object}, false},
		} {
			s.write(step.documents...)
			s.pushesIn(time.Second)
			if got := s.pushesIn(time.Minute); (got >= 11) != step.pushes || !step.pushes && got > 0 {
				t.Errorf("%s: %d pushes in a minute", step.name, got)
			}
		}
	})
}
