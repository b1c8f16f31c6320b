package traffic

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/backend/prometheus"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/manifest"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

// The tests of this package start from Prometheus's answer, or from samples in its
// query engine. Those in test/integration put the queries to a real server.

// fields reads "key=value key=value".
func fields(text string) map[string]string {
	pairs := map[string]string{}
	for pair := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(pair, "=")
		pairs[key] = value
	}
	return pairs
}

// answerOf reads lines of "PART VALUE label=value ...".
func answerOf(lines ...string) model.Vector {
	answer := model.Vector{}
	for _, line := range lines {
		words := strings.Fields(line)
		value, err := strconv.ParseFloat(words[1], 64)
		if err != nil {
			panic(err)
		}
		labels := model.Metric{partLabel: model.LabelValue(words[0])}
		for name, text := range fields(strings.Join(words[2:], " ")) {
			labels[model.LabelName(name)] = model.LabelValue(text)
		}
		answer = append(answer, &model.Sample{Metric: labels, Value: model.SampleValue(value)})
	}
	return answer
}

// scraped adds a full window of scrapes.
func scraped(lines ...string) model.Vector {
	return answerOf(append(lines, "newest 5", "alive 1")...)
}

// configAnswering has a Prometheus that gives one answer to every query.
func configAnswering(tb testing.TB, answer model.Vector) config.Config {
	tb.Helper()
	return configAsking(tb, func(string) model.Vector { return answer })
}

func configAsking(tb testing.TB, ask func(query string) model.Vector) config.Config {
	tb.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		result, err := json.Marshal(ask(r.FormValue("query")))
		if err != nil {
			tb.Error(err)
		}
		_, _ = fmt.Fprintf(w, `{"status": "success", "data": {"resultType": "vector", "result": %s}}`, result)
	}))
	tb.Cleanup(server.Close)
	cfg := config.Default()
	cfg.Freshness.FirstRead, cfg.Freshness.BackendTimeout = time.Minute, time.Minute
	cfg.TrafficControllers = []config.TrafficController{acme}
	cfg.Prometheus = []config.Prometheus{{Name: "main", URL: server.URL}}
	return cfg
}

func sourceAnswering(tb testing.TB, answer model.Vector) source.Source {
	tb.Helper()
	return sourceOf(tb, configAnswering(tb, answer))
}

func sourceOf(tb testing.TB, cfg config.Config) source.Source {
	tb.Helper()
	reads := backend.NewReader(tb.Context(), cfg.Freshness, cfg.Limits)
	servers, err := prometheus.New(cfg, reads)
	if err != nil {
		tb.Fatal(err)
	}
	s, err := New(cfg, servers, reads)
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

func callerIn(namespace, trigger string) source.Caller {
	return source.Caller{Namespace: namespace, Name: "scaled", Metadata: fields("targetValue=100 " + trigger)}
}

func objectYAML(apiVersion, kind, id, metadata, rest string) string {
	namespace, name, _ := strings.Cut(id, "/")
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: %q, name: %q, %s}, %s}", apiVersion, kind, namespace, name, metadata, rest)
}

func serviceYAML(id string) string {
	return objectYAML("v1", "Service", id, "", "spec: {ports: [{name: http, port: 80}, {name: admin, port: 81}]}")
}

// ingressYAML takes paths as "HOST/PATH=SERVICE".
func ingressYAML(id, class string, paths ...string) string {
	var rules []string
	for _, path := range paths {
		address, service, _ := strings.Cut(path, "=")
		host, path, _ := strings.Cut(address, "/")
		rules = append(rules, fmt.Sprintf("{host: %q, http: {paths: [{path: %q, backend: {service: {name: %q, port: {number: 80}}}}]}}", host, "/"+path, service))
	}
	if class != "" {
		class = "ingressClassName: " + class + ", "
	}
	return objectYAML("networking.k8s.io/v1", "Ingress", id, "", fmt.Sprintf("spec: {%srules: [%s]}", class, strings.Join(rules, ", ")))
}

func annotated(object, annotation string) string {
	return strings.Replace(object, "metadata: {", "metadata: {annotations: {"+annotation+"}, ", 1)
}

func ingressClassYAML(name, controller string) string {
	return objectYAML("networking.k8s.io/v1", "IngressClass", "/"+name, "", "spec: {controller: "+controller+"}")
}

// gatewayYAML is infra/NAME, with a class of the same name.
func gatewayYAML(name, controller string) string {
	return objectYAML(kinds.GatewayGroup+"/v1", "GatewayClass", "/"+name, "", "spec: {controllerName: "+controller+"}") + "\n---\n" +
		objectYAML(kinds.GatewayGroup+"/v1", "Gateway", "infra/"+name, "", "spec: {gatewayClassName: "+name+"}")
}

func routeYAML(kind, id, gateway string, rules ...string) string {
	return objectYAML(kinds.GatewayGroup+"/v1", kind, id, "", fmt.Sprintf("spec: {parentRefs: [{namespace: infra, name: %s}], rules: [%s]}", gateway, strings.Join(rules, ", ")))
}

func ruleTo(service string) string {
	return fmt.Sprintf("{name: to-%[1]s, backendRefs: [{name: %[1]s, port: 80}]}", service)
}

const (
	weightedRule = "{backendRefs: [{name: web, port: 80, weight: 3}, {name: next, port: 80, weight: 1}]}"
	foreignRule  = "{backendRefs: [{namespace: shop, name: web, port: 80}]}"
)

func grantYAML(from string) string {
	return objectYAML(kinds.GatewayGroup+"/v1beta1", "ReferenceGrant", "shop/grant", "",
		fmt.Sprintf(`spec: {from: [{group: %s, kind: HTTPRoute, namespace: %s}], to: [{group: "", kind: Service}]}`, kinds.GatewayGroup, from))
}

// snapshotOf returns what a snapshot saves for a trigger that reads a namespace from outside.
// No backend is configured.
func snapshotOf(t *testing.T, objects []string, caller source.Caller) *kube.Snapshot {
	t.Helper()
	s, err := New(config.Config{TrafficControllers: []config.TrafficController{acme}}, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	trace := kube.NewTrace(sourcetest.View(t, objects...))
	request := &source.Request{Caller: source.Caller{Namespace: "outside"}, Namespace: caller.Namespace, Cluster: kube.Reader{View: trace}}
	// An error is for the reading on the snapshot to repeat.
	_ = s.Parse(source.NewMetadata(caller.Metadata)).(source.Remote).ReadObjects(t.Context(), request)

	all, err := manifest.Read("objects", strings.NewReader(strings.Join(objects, "\n---\n")), 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	touched := trace.Touched().Objects
	var saved []manifest.Object
	for _, o := range all {
		if at := slices.IndexFunc(touched, func(read kube.TouchedObject) bool {
			return read.Kind.Kind == o.GetKind() && read.Namespace == o.GetNamespace() && read.Name == o.GetName()
		}); at >= 0 {
			saved = append(saved, manifest.Object{Unstructured: touched[at].Saved.Trim(o.Unstructured, nil), Origin: "snapshot"})
		}
	}
	view, err := kube.NewSnapshot(saved)
	if err != nil {
		t.Fatal(err)
	}
	return view
}

// readAlsoOnSnapshot reads a trigger, and checks that its snapshot gives the same value, evidence or error.
func readAlsoOnSnapshot(t *testing.T, s source.Source, objects []string, caller source.Caller) sourcetest.Result {
	t.Helper()
	got, again := sourcetest.Read(t, s, sourcetest.View(t, objects...), caller), sourcetest.Read(t, s, snapshotOf(t, objects, caller), caller)
	if live, saved := fmt.Sprint(got.Value, got.Err, got.Evidence), fmt.Sprint(again.Value, again.Err, again.Evidence); live != saved {
		t.Errorf("the cluster reads\n%s\nand its snapshot\n%s", live, saved)
	}
	return got
}

// readCase is one trigger in namespace shop. Nothing that it shows may hold the word "secret".
type readCase struct {
	name    string
	objects []string
	answer  model.Vector
	// series, if set, are scraped in place of the answer. See steadily.
	series  []string
	trigger string
	// others are objects that the reading looks at, but a snapshot does not save.
	others []string

	value      float64
	active     bool
	cannotWake bool
	finding    string
	// gap is part of the cause of a lower bound.
	gap   string
	class fault.Class
	says  string
}

func runCases(t *testing.T, common []string, cases []readCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s, objects, caller := sourceAnswering(t, c.answer), slices.Concat(c.objects, common, c.others), callerIn("shop", c.trigger)
			stored := steadily(t, c.series...)
			if c.series != nil {
				s = sourceOf(t, configAsking(t, stored.query))
			}
			var got sourcetest.Result
			if c.others == nil {
				got = readAlsoOnSnapshot(t, s, objects, caller)
			} else {
				got = sourcetest.Read(t, s, sourcetest.View(t, objects...), caller)
			}
			if shown := fmt.Sprint(got.Err, got.Evidence); strings.Contains(shown, "secret") {
				t.Errorf("another namespace's name is shown: %s", shown)
			}
			if c.class != "" {
				sourcetest.WantFault(t, got.Err, c.class, c.says)
				if c.value > 0 && (got.Gap == nil || math.Abs(got.Gap.AtLeast-c.value) > 1e-6) {
					t.Errorf("gap %v, want at least %v", got.Gap, c.value)
				}
				return
			}
			if got.Err != nil {
				t.Fatal(got.Err)
			}
			if !(math.Abs(got.Value-c.value) < 1e-6) || (got.Activity == source.Active) != c.active {
				t.Errorf("value %v, activity %v; want %v, forced active %v", got.Value, got.Activity, c.value, c.active)
			}
			if (got.Evidence.CannotWake != "") != c.cannotWake {
				t.Errorf("CannotWake = %q, want set: %v", got.Evidence.CannotWake, c.cannotWake)
			}
			if (got.Gap != nil) != (c.gap != "") || (got.Gap != nil && !strings.Contains(got.Gap.Cause.Error(), c.gap)) {
				t.Errorf("gap %v, want %q", got.Gap, c.gap)
			}
			if c.series != nil && !strings.Contains(c.name, "twice") {
				stored.wantOwnQueries(t, got)
			}
			var codes []string
			for _, finding := range got.Evidence.Findings {
				codes = append(codes, finding.Code)
			}
			if strings.Join(codes, " ") != c.finding {
				t.Errorf("findings %v, want %q", codes, c.finding)
			}
		})
	}
}
