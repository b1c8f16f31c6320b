package engine_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/farscale/farscale/internal/enginetest"
	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

// buggy is a source that panics in the step that its key "in" names.
type buggy struct {
	reads *backend.Reader
	in    string
}

func (b buggy) step(name string) {
	if b.in == name {
		panic("another namespace's data")
	}
}

func (b buggy) Parse(m *source.Metadata) source.Trigger {
	b.in = m.Text("in")
	b.step("Parse")
	return b
}

func (b buggy) Spec() source.Spec      { b.step("Spec"); return source.Spec{Target: 5} }
func (b buggy) Claims() []source.Claim { b.step("Claims"); return nil }

func (b buggy) Read(ctx context.Context, request *source.Request) (source.Reading, error) {
	b.step("Read")
	answer, err := backend.Get(ctx, b.reads, request.Cluster.Asker, backend.Read[float64]{
		Backend: "test", Key: b.in, Refresh: time.Second, MaxAge: time.Minute,
		Fetch: func(context.Context) (float64, error) { b.step("Fetch"); return 1, nil },
	})
	return source.Reading{Value: answer.Value}, err
}

func TestAPanicFailsOneTrigger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := config.Default()
		e := enginetest.WithSources(t, sourcetest.View(t), cfg, map[string]source.Source{
			"buggy": buggy{reads: backend.NewReader(t.Context(), cfg.Freshness, cfg.Limits)},
		})
		caller := func(in string) source.Caller {
			return source.Caller{Metadata: map[string]string{"source": "buggy", "in": in}}
		}
		for _, step := range []string{"Parse", "Claims", "Spec", "Read", "Fetch"} {
			if spec := e.Spec(caller(step)); spec.Metric == "" || spec.Target <= 0 {
				t.Errorf("%s: the spec is %+v", step, spec)
			}
			_, readErr := e.Read(t.Context(), caller(step))
			_, _, explainErr := e.Explain(t.Context(), caller(step))
			for _, err := range []error{readErr, explainErr} {
				if fault.ClassOf(err) != fault.Unavailable || fault.ReasonOf(err) != fault.Panic || strings.Contains(err.Error(), "data") {
					t.Errorf("%s: got %v, want the fault of a panic, without its cause", step, err)
				}
			}
			if result, err := e.Read(t.Context(), caller("")); err != nil || result.Value != 1 {
				t.Errorf("after a panic in %s, another trigger got %v (%v)", step, result.Value, err)
			}
		}
	})
}

func TestAStreamOutlivesAPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var readings atomic.Int32
		e := enginetest.WithSources(t, sourcetest.View(t), config.Default(), map[string]source.Source{
			"once": careless{read: func(context.Context, kube.Reader) int {
				if readings.Add(1) == 1 {
					panic("a bug")
				}
				return 1
			}},
		})
		ctx, hangUp := context.WithTimeout(t.Context(), time.Minute)
		defer hangUp()
		pushes := 0
		err := e.Follow(ctx, source.Caller{Metadata: map[string]string{"source": "once"}}, func() error { pushes++; return nil })
		if err != nil || pushes != 1 || readings.Load() != 2 {
			t.Errorf("%d pushes after %d readings (%v), want 1 after 2", pushes, readings.Load(), err)
		}
	})
}

func TestWarmOutlivesABugInTheView(t *testing.T) {
	defer func() {
		if cause := recover(); cause != nil {
			t.Errorf("the server would not start: %v", cause)
		}
	}()
	// Every method of this view panics.
	enginetest.New(t, struct{ kube.View }{}, config.Default()).Warm(t.Context())
}
