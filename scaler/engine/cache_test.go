package engine

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/farscale/farscale/internal/costtest"
	"github.com/farscale/farscale/internal/fixture"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

func reading(namespace string, value int) source.Caller {
	return from(namespace, keys{"source": "echo", "reads": strconv.Itoa(value)})
}

func logTo(e *Engine) *bytes.Buffer {
	var log bytes.Buffer
	e.log = slog.New(slog.NewJSONHandler(&log, nil))
	return &log
}

func TestCacheKeepsOnlyWhatIsAskedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newEngine(t, sourcetest.View(t), config.Default())
		polled, streamed, deleted := reading("shop", 1), reading("shop", 2), reading("gone", 3)
		first, second := e.lookUp(polled), e.lookUp(streamed)
		e.lookUp(deleted)
		ctx, hangUp := context.WithCancel(t.Context())
		go func() { _ = e.Follow(ctx, streamed, func() error { return nil }) }()
		for range 12 {
			time.Sleep(time.Minute)
			if e.lookUp(polled) != first {
				t.Fatal("a polled trigger was parsed again")
			}
		}
		if e.lookUp(streamed) != second || e.budget.Used("shop") != first.cost+second.cost || e.budget.Used("gone") != 0 {
			t.Errorf("the triggers in use cost %d bytes, and the deleted one %d", e.budget.Used("shop"), e.budget.Used("gone"))
		}
		hangUp()
		time.Sleep(12 * time.Minute)
		if synctest.Wait(); e.budget.Used("shop") != 0 || len(e.triggers.namespaces) != 0 {
			t.Errorf("%d bytes and %d namespaces remain", e.budget.Used("shop"), len(e.triggers.namespaces))
		}
	})
}

func TestANamespaceRunsOutOfMemoryAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := config.Default()
		cfg.Limits.MemoryPerNamespace = 16 << 10
		e := newEngine(t, sourcetest.View(t), cfg)
		log := logTo(e)
		for range 3 {
			for i := range 100 {
				_, _ = e.Read(t.Context(), reading("greedy", i))
			}
		}
		if refusals, lines := strings.Count(log.String(), "is at a limit"), strings.Count(log.String(), "\n"); refusals != 1 || lines > 16 {
			t.Errorf("want a line for each trigger that fits, and one for all the rest:\n%s", log)
		}

		late := reading("greedy", 99)
		_, readErr := e.Read(t.Context(), late)
		_, _, explainErr := e.Explain(t.Context(), late)
		for _, err := range []error{readErr, explainErr, e.Follow(t.Context(), late, nil)} {
			sourcetest.WantFault(t, err, fault.ResourceExhausted, "limits.memoryPerNamespace")
		}
		if spec := e.Spec(late); spec.Metric != "echo-a-b-c" {
			t.Errorf("the refused trigger's spec is %+v", spec)
		}
		for _, caller := range []source.Caller{reading("greedy", 1), reading("shop", 1)} {
			_, _, explainErr := e.Explain(t.Context(), caller)
			if got, err := e.Read(t.Context(), caller); err != nil || explainErr != nil || got.Value != 1 {
				t.Errorf("%s: got %v, %v, %v", caller.Namespace, got.Value, err, explainErr)
			}
		}

		time.Sleep(12 * time.Minute)
		if got, err := e.Read(t.Context(), late); err != nil || got.Value != 99 {
			t.Errorf("once the other triggers are gone: %v, %v", got.Value, err)
		}
	})
}

func TestARefusedTriggerIsNotParsedAtEveryPoll(t *testing.T) {
	cfg := config.Default()
	cfg.Limits.MemoryPerNamespace = 1
	e := newEngine(t, sourcetest.View(t), cfg)
	caller := from("greedy", keys{"source": "cluster", "measure": "nodes", "targetValue": "7", "nodeSelector": list(100, "a%d", ",")})
	want := e.Spec(caller)
	costtest.Within(t, 8<<10, func() {
		if _, err := e.Read(t.Context(), caller); err == nil || e.Spec(caller) != want || want.Target != 7 {
			t.Errorf("got %v, and %+v after %+v", err, e.Spec(caller), want)
		}
	})
}

func TestOversizedTriggersAreNotKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newEngine(t, sourcetest.View(t), config.Default())
		log, before := logTo(e), costtest.LiveHeap()
		for i := range 67 {
			huge := func() source.Caller {
				return source.Caller{Namespace: "greedy", Name: strconv.Itoa(i), Metadata: keys{"source": "echo", "reads": strings.Repeat("1", 1<<20)}}
			}
			for range 3 {
				_, err := e.Read(t.Context(), huge())
				sourcetest.WantFault(t, err, fault.ResourceExhausted, "limits.metadata")
			}
			go func() { _ = e.Follow(t.Context(), huge(), nil) }()
			synctest.Wait()
		}
		if grown, lines := costtest.LiveHeap()-before, strings.Count(log.String(), "\n"); grown > 1<<20 || lines != 67 {
			t.Errorf("67 triggers keep %d bytes, and logged %d lines", grown, lines)
		}
	})
}

func list(count int, format, separator string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, separator)
}

// The charge is an estimate. This holds it against the heap, for the text that grows most when it is parsed.
func TestATriggerKeepsNoMoreThanItIsCharged(t *testing.T) {
	selecting := func(selector string) keys {
		return keys{"source": "cluster", "measure": "nodes", "targetValue": "1", "nodeSelector": selector}
	}
	for name, metadata := range map[string]func() keys{
		"a usual one": func() keys { return selecting("zone=a") },
		"short terms": func() keys { return selecting(list(100, "!a%d", ",")) },
		"long terms":  func() keys { return selecting("a in (" + list(1000, strings.Repeat("a", 58)+"%d", ",") + ")") },
		"a set":       func() keys { return selecting("a in (" + list(1000, "%d", ",") + ")") },
		"a ladder": func() keys {
			return keys{"source": "cluster", "ladder": `{"nodesToReplicas":[` + list(5000, "[%d,1]", ",") + "]}"}
		},
		"a query":         func() keys { return keys{"source": "prometheus", "targetValue": "1", "query": list(100, "a%d", "+")} },
		"a long mistake":  func() keys { return selecting(strings.Repeat("?", 60_000)) },
		"a short mistake": func() keys { return keys{"source": "cluster", "q": "1"} },
		"empty keys": func() keys {
			metadata := selecting("")
			for i := range 2000 {
				metadata[strconv.Itoa(i)] = ""
			}
			return metadata
		},
	} {
		cfg := config.Default()
		cfg.Limits.MemoryPerNamespace = 2 << 20
		e := newEngine(t, sourcetest.View(t), cfg)
		before := costtest.LiveHeap()
		for i := 0; !e.lookUp(source.Caller{Namespace: "shop", Name: strconv.Itoa(i), Metadata: metadata()}).overBudget; i++ {
		}
		kept, charged := costtest.LiveHeap()-before, int(e.budget.Used("shop"))
		if kept > charged {
			t.Errorf("%s: %d bytes are kept, and %d charged", name, kept, charged)
		}
	}
}

func TestTheLimitsOnASelectorAreConfigurable(t *testing.T) {
	cfg := config.Default()
	cfg.Limits.SelectorRequirements, cfg.Limits.SelectorValues = 2, 2000
	e := newEngine(t, sourcetest.View(t), cfg)
	for selector, want := range map[string]fault.Class{"a in (" + list(2000, "%d", ",") + ")": "", "a,b": "", "a,b,c": fault.ResourceExhausted} {
		metadata := keys{"source": "cluster", "measure": "nodes", "targetValue": "1", "nodeSelector": selector}
		if problem := e.lookUp(source.Caller{Namespace: "shop", Name: "web", Metadata: metadata}).problem; fault.ClassOf(problem) != want {
			t.Errorf("%.20s gives %v, want %q", selector, problem, want)
		}
	}
}

func TestStreamsPerNamespace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := config.Default()
		cfg.Limits.StreamsPerNamespace = 3
		e := newEngine(t, sourcetest.View(t), cfg)
		open := func(ctx context.Context, namespace string) (err error) {
			ended := make(chan error, 1)
			go func() { ended <- e.Follow(ctx, reading(namespace, 1), func() error { return nil }) }()
			if synctest.Wait(); len(ended) > 0 {
				return <-ended
			}
			return nil
		}
		first, hangUp := context.WithCancel(t.Context())
		for _, ctx := range []context.Context{first, t.Context(), t.Context()} {
			if err := open(ctx, "greedy"); err != nil {
				t.Fatal(err)
			}
		}
		sourcetest.WantFault(t, open(t.Context(), "greedy"), fault.ResourceExhausted, "limits.streamsPerNamespace")
		if err := open(t.Context(), "shop"); err != nil {
			t.Errorf("another namespace: %v", err)
		}
		hangUp()
		synctest.Wait()
		if err := open(t.Context(), "greedy"); err != nil {
			t.Errorf("after a stream has ended: %v", err)
		}
	})
}

func TestARefusedStreamKeepsOnlyAFailingRunningTargetAlive(t *testing.T) {
	noStreams, noMemory := config.Default(), config.Default()
	noStreams.Limits.StreamsPerNamespace, noMemory.Limits.MemoryPerNamespace = 0, 1
	for name, c := range map[string]struct {
		cfg              config.Config
		reads            string
		replicas, pushes int
	}{
		"inactive":            {noStreams, "0", 2, 0},
		"failing":             {noStreams, "NaN", 2, 1},
		"failing, and asleep": {noStreams, "NaN", 0, 0},
		"over the budget":     {noMemory, "0", 2, 1},
	} {
		e := newEngine(t, sourcetest.View(t,
			fixture.ScaledObject{Name: "web", Triggers: []string{"{type: external-push, metadata: {source: echo, reads: '" + c.reads + "'}}"}}.String(),
			fixture.Deployment{Name: "web", Replicas: c.replicas}.String()), c.cfg)
		caller, pushes := from("default", keys{"source": "echo", "reads": c.reads}), 0
		_, _ = e.Read(t.Context(), caller)
		if err := e.Follow(t.Context(), caller, func() error { pushes++; return nil }); fault.ClassOf(err) != fault.ResourceExhausted || pushes != c.pushes {
			t.Errorf("%s: %d pushes and %v, want %d and a refusal", name, pushes, err, c.pushes)
		}
	}
}

func TestANamespaceCannotFloodTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newEngine(t, sourcetest.View(t), config.Default())
		log := logTo(e)
		for i := range logBurst + 500 {
			_, _ = e.Read(t.Context(), reading("greedy", i))
		}
		_, _ = e.Read(t.Context(), reading("shop", 1))
		time.Sleep(time.Second)
		_, _ = e.Read(t.Context(), reading("greedy", -1))
		if text := log.String(); strings.Count(text, "\n") != logBurst+2 || !strings.Contains(text, `"shop"`) || !strings.Contains(text, `"dropped":500`) {
			t.Errorf("%d lines, which end in %s", strings.Count(text, "\n"), text[len(text)-500:])
		}
	})
}
