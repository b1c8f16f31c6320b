package promql

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/backend/prometheus"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

type keys = map[string]string

// sourceOf has two servers, which answer the queries in values and have no other series.
func sourceOf(tb testing.TB, values map[string]string) source.Source {
	tb.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		series := ""
		if value, found := values[r.FormValue("query")]; found {
			series = fmt.Sprintf(`{"metric":{"pod":"one"},"value":[1,%q]}`, value)
		}
		_, _ = fmt.Fprintf(w, `{"status":"success","data":{"resultType":"vector","result":[%s]}}`, series)
	}))
	tb.Cleanup(server.Close)
	cfg := config.Default()
	cfg.Freshness.FirstRead, cfg.Freshness.BackendTimeout = time.Minute, time.Minute
	cfg.Prometheus = []config.Prometheus{
		{Name: "main", URL: server.URL},
		{Name: "thanos", URL: server.URL, NamespaceLabels: []string{"ns"}, Matchers: map[string]string{"cluster": "prod"}},
	}
	servers, err := prometheus.New(cfg, backend.NewReader(tb.Context(), cfg.Freshness, cfg.Limits))
	if err != nil {
		tb.Fatal(err)
	}
	return New(servers, cfg.Limits)
}

func TestRead(t *testing.T) {
	s := sourceOf(t, map[string]string{
		`a{namespace="shop"}`: "250", `a{exported_namespace="shop"}`: "30", `a{cluster="prod",ns="shop"}`: "4",
		`ratio{namespace="shop"}`: "NaN", `high{namespace="shop"}`: "+Inf", `low{namespace="shop"}`: "-1",
	})
	for name, c := range map[string]struct {
		keys   keys
		value  float64
		class  fault.Class
		phrase string
	}{
		"default":          {keys: keys{"query": "a"}, value: 250},
		"label":            {keys: keys{"query": "a", "NamespaceLabel": " Exported_Namespace "}, value: 30},
		"server":           {keys: keys{"query": "a", "server": "Thanos"}, value: 4},
		"zero, with no up": {keys{"query": "none", "onMissing": "zero"}, 0, fault.Unavailable, "store that up series"},
		"missing":          {keys{"query": "none"}, 0, fault.FailedPrecondition, `as sent: none{namespace="shop"}`},
		"NaN":              {keys{"query": "ratio", "onMissing": "zero"}, 0, fault.FailedPrecondition, "NaN"},
		"infinite":         {keys{"query": "high"}, 0, fault.FailedPrecondition, "+Inf"},
		"negative":         {keys{"query": "low"}, 0, fault.FailedPrecondition, "clamp_min"},
		"unknown server":   {keys{"query": "a", "server": "thanso"}, 0, fault.InvalidArgument, "did you mean thanos?"},
		"unlisted label":   {keys{"query": "a", "namespaceLabel": "job"}, 0, fault.InvalidArgument, "namespace, exported_namespace"},
		"past a limit":     {keys{"query": "rate(a[1y])"}, 0, fault.ResourceExhausted, "limits.queryRange"},
		"no query":         {keys{}, 0, fault.InvalidArgument, "query is missing"},
		"syntax":           {keys{"query": "sum(a"}, 0, fault.InvalidArgument, "1:6"},
		"variable":         {keys{"query": "rate(a[$__rate_interval])"}, 0, fault.InvalidArgument, "dashboard variable"},
		"curly quotes":     {keys{"query": "a{b=“c”}"}, 0, fault.InvalidArgument, "curly quotes"},
		"range":            {keys{"query": "a[5m]"}, 0, fault.InvalidArgument, "range vector"},
		"string":           {keys{"query": `"a"`}, 0, fault.InvalidArgument, "string"},
		"info":             {keys{"query": "sum(info(a))"}, 0, fault.InvalidArgument, "cannot be confined"},
		"computed range":   {keys{"query": "rate(a[30d*100])"}, 0, fault.InvalidArgument, "one duration"},
		"computed offset":  {keys{"query": "a offset (30d*100)"}, 0, fault.InvalidArgument, "one duration"},
		"habits from KEDA": {keys{"query": "a", "serverAddress": "http://p", "ignoreNullValues": "true"}, 0, fault.InvalidArgument, "use onMissing"},
	} {
		t.Run(name, func(t *testing.T) {
			metadata := keys{"targetValue": "100"}
			maps.Copy(metadata, c.keys)
			got := sourcetest.Read(t, s, nil, source.Caller{Namespace: "shop", Metadata: metadata})
			if c.class != "" {
				sourcetest.WantFault(t, got.Err, c.class, c.phrase)
			} else if got.Err != nil || got.Value != c.value || got.At.IsZero() || len(got.Evidence.Read) != 1 {
				t.Errorf("got %+v, want %v with its time and query", got, c.value)
			}
		})
	}
}

func TestTheSpecDoesNotDependOnTheConfiguration(t *testing.T) {
	got := sourcetest.Read(t, sourceOf(t, nil), nil, source.Caller{Namespace: "shop", Metadata: keys{"query": "rate(a[1y])", "server": "later", "targetValue": "10k"}})
	if want := (source.Spec{Measure: "query", Target: 10000}); got.Spec != want {
		t.Errorf("got %+v, want %+v", got.Spec, want)
	}
}

func TestOneTriggerIsConfinedToEachNamespaceItReads(t *testing.T) {
	s := sourceOf(t, map[string]string{`a{namespace="small"}`: "10", `a{namespace="large"}`: "500"})
	trigger := s.Parse(source.NewMetadata(keys{"query": "a", "targetValue": "1"}))
	for range 2 {
		for namespace, want := range map[string]float64{"small": 10, "large": 500} {
			if got, err := trigger.Read(t.Context(), &source.Request{Namespace: namespace}); err != nil || got.Value != want {
				t.Errorf("%s reads %v, %v, want %v", namespace, got.Value, err, want)
			}
		}
	}
}

func BenchmarkPoll(b *testing.B) {
	s := sourceOf(b, map[string]string{`sum(rate(a{namespace="shop"}[2m]))`: "1"})
	trigger := s.Parse(source.NewMetadata(keys{"query": "sum(rate(a[2m]))", "targetValue": "1"}))
	request := &source.Request{Namespace: "shop", Cluster: kube.Reader{Asker: backend.Asker{Namespace: "shop"}}}
	for b.Loop() {
		if _, err := trigger.Read(b.Context(), request); err != nil {
			b.Fatal(err)
		}
	}
}
