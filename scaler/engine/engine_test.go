package engine

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/farscale/farscale/internal/fixture"
	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

type keys = map[string]string

// echo is a source that reads whatever number its trigger spells.
type echo struct{ text string }

func (echo) Parse(m *source.Metadata) source.Trigger { return echo{m.Text("reads")} }
func (echo) Spec() source.Spec                       { return source.Spec{Measure: "A/b_c", Target: 1} }
func (echo) Claims() []source.Claim                  { return nil }

func (e echo) Read(context.Context, *source.Request) (source.Reading, error) {
	if e.text == "panic" {
		panic("a bug")
	}
	value, err := strconv.ParseFloat(e.text, 64)
	return source.Reading{Value: value}, err
}

func newEngine(tb testing.TB, view kube.View, cfg config.Config) *Engine {
	tb.Helper()
	sources, err := Sources(cfg, backend.NewReader(tb.Context(), cfg.Freshness, cfg.Limits))
	if err != nil {
		tb.Fatal(err)
	}
	sources["echo"] = echo{}
	return New(tb.Context(), view, cfg, sources, slog.New(slog.DiscardHandler))
}

func from(namespace string, metadata keys) source.Caller {
	return source.Caller{Namespace: namespace, Name: "web", Metadata: metadata}
}

func nodes(count int) string {
	var documents strings.Builder
	for i := range count {
		documents.WriteString(fixture.Node{Name: fmt.Sprint("n", i), Labels: keys{"zone": fmt.Sprint("z", i%3)}}.String())
	}
	return documents.String()
}

func TestAFaultIsNeverANumber(t *testing.T) {
	e := newEngine(t, sourcetest.View(t), config.Default())
	for reads, class := range map[string]fault.Class{
		"NaN": fault.FailedPrecondition, "+Inf": fault.FailedPrecondition, "-0.001": fault.FailedPrecondition,
		"1e16": fault.FailedPrecondition, "broken": fault.Unavailable, "panic": fault.Unavailable,
	} {
		result, err := e.Read(t.Context(), from("shop", keys{"source": "echo", "reads": reads}))
		if fault.ClassOf(err) != class || result.Active || result.Value != 0 {
			t.Errorf("%s: got %+v, %v; want %s", reads, result, err, class)
		}
	}
}

func TestValueAndActivation(t *testing.T) {
	e := newEngine(t, sourcetest.View(t), config.Default())
	for _, c := range []struct {
		reads, activation string
		value             float64
		active            bool
	}{
		{"0", "", 0, false}, {"-0", "", 0, false}, {"0.0001", "", 0.0001, true}, {"5", "5", 5, false}, {"5.1", "5", 5.1, true},
		{"180.00000000000003", "180", 180, false},
	} {
		got, err := e.Read(t.Context(), from("shop", keys{"Source": " ECHO ", "reads": c.reads, "activationTargetValue": c.activation}))
		if err != nil || got.Value != c.value || math.Signbit(got.Value) || got.Active != c.active || got.Metric != "echo-a-b-c" {
			t.Errorf("%+v: got %+v, %v", c, got, err)
		}
	}
}

func TestBadTriggerHasASpecAndAnError(t *testing.T) {
	e := newEngine(t, sourcetest.View(t), config.Default())
	for phrase, metadata := range map[string]keys{
		"source is missing":         nil,
		"did you mean source?":      {"sorce": "cluster", "ladder": "{}"},
		"did you mean workload?":    {"source": "worklod", "measure": "cpu"},
		"did you mean namespace?":   {"source": "echo", "reads": "1", "namespce": "a"},
		"not a namespace's name":    {"source": "echo", "reads": "1", "namespace": "a'; rm"},
		"decimals or thousands":     {"source": "echo", "reads": "1", "activationTargetValue": "1,5"},
		"from a TriggerAuthenticat": {"source": "echo", "reads": "1", "caCert": "x"},
	} {
		if spec := e.Spec(from("shop", metadata)); spec.Metric != InvalidMetric || spec.Target != 1 {
			t.Errorf("%v: spec is %+v", metadata, spec)
		}
		_, err := e.Read(t.Context(), from("shop", metadata))
		sourcetest.WantFault(t, err, fault.InvalidArgument, phrase)
		if strings.Contains(err.Error(), `"ladder"`) || strings.Contains(err.Error(), `"measure"`) {
			t.Errorf("%v blames a good key", err)
		}
	}
}

func TestMetadataLimit(t *testing.T) {
	e := newEngine(t, sourcetest.View(t), config.Default())
	metadata := keys{"source": "echo", "reads": "1", "scalerAddress": "", "enableTLS": "true", "unsafeSsl": "false"}
	metadata["scalerAddress"] = strings.Repeat("a", 64<<10-sizeOf(metadata))
	if _, _, err := e.Explain(t.Context(), from("shop", metadata)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	metadata["scalerAddress"] += "a"
	_, err := e.Read(t.Context(), from("shop", metadata))
	sourcetest.WantFault(t, err, fault.ResourceExhausted, "65537 bytes")
}

func TestLogsOnlyChangesAndNoValues(t *testing.T) {
	var log bytes.Buffer
	e := newEngine(t, sourcetest.View(t), config.Default())
	e.log = slog.New(slog.NewJSONHandler(&log, nil))
	for range 10 {
		_, _ = e.Read(t.Context(), from("shop", keys{"source": "echo", "reads": "1"}))
		_, _ = e.Read(t.Context(), from("shop", keys{"source": "echo", "tokenFromEnv": "hunter2"}))
	}
	if strings.Count(log.String(), "\n") != 2 || strings.Contains(log.String(), "hunter2") {
		t.Errorf("want one line for each trigger, and no secret:\n%s", &log)
	}
}

func FuzzTrigger(f *testing.F) {
	f.Add("cluster", "ladder", `{"nodesToReplicas":[[1,2]]}`, "nodeSelector", "zone=z0")
	f.Add("workload", "measure", "replicas", "targetValue", "1")
	f.Add("customMetric", "metricName", "../x", "namespace", "other")
	f.Add("prometheus", "query", "sum(up)", "targetValue", "1,5")
	e := newEngine(f, sourcetest.View(f, nodes(3)), config.Default())
	f.Fuzz(func(t *testing.T, sourceName, key1, value1, key2, value2 string) {
		result, _, err := e.Explain(t.Context(), from("shop", keys{"source": sourceName, key1: value1, key2: value2}))
		if fault.ReasonOf(err) == fault.Panic || result.Target < source.MinTarget || result.Metric == "" || (err == nil && result.Metric == InvalidMetric) {
			t.Errorf("got %+v, %v", result, err)
		}
	})
}

func BenchmarkClusterReadingAt5000Nodes(b *testing.B) {
	e := newEngine(b, sourcetest.View(b, nodes(5000)), config.Default())
	caller := from("kube-system", keys{"source": "cluster", "scalerAddress": "farscale.keda:9090", "linear": `{"nodesPerReplica":13}`, "nodeSelector": "zone"})
	read := func() {
		if result, err := e.Read(b.Context(), caller); err != nil || result.Value != 385 {
			b.Fatal(result, err)
		}
	}
	read()
	b.ReportAllocs()
	for b.Loop() {
		read()
	}
}
