package engine

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/farscale/farscale/internal/fixture"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

var shop = fixture.Deployment{Name: "web", Namespace: "shop", Replicas: 1}.String() + `---
{apiVersion: v1, kind: ConfigMap, metadata: {name: rule, namespace: shop}, data: {linear: "nodesPerReplica: 1"}}
---
{apiVersion: example.com/v1, kind: Metric, metadata: {name: m, namespace: shop}, spec: {replicas: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop, labels: {app: web}}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web, namespace: shop}}
---
{apiVersion: custom.metrics.k8s.io/v1beta2, kind: MetricValueList, items: [
  {describedObject: {apiVersion: networking.k8s.io/v1, kind: Ingress, name: web, namespace: shop}, metric: {name: nginx_requests}, value: 11}]}
`

// shopEngine reads the namespace shop, which has these annotations.
func shopEngine(t *testing.T, access config.Access, annotations string) *Engine {
	t.Helper()
	prometheus := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"status":"success","data":{"resultType":"vector","result":[{"metric":{},"value":[1,"1"]}]}}`)
	}))
	t.Cleanup(prometheus.Close)
	cfg := config.Default()
	cfg.Access = access
	cfg.Prometheus = []config.Prometheus{{Name: "main", URL: prometheus.URL, NamespaceLabels: []string{"namespace"}}}
	namespace := "{apiVersion: v1, kind: Namespace, metadata: {name: shop, annotations: {" + annotations + "}}}"
	return newEngine(t, sourcetest.View(t, nodes(1), shop, namespace), cfg)
}

func grant(reader, globs string) string { return fmt.Sprintf("%s%s: %q", GrantPrefix, reader, globs) }

func inShop(metadata keys) keys {
	metadata = maps.Clone(metadata)
	metadata["namespace"] = "shop"
	if metadata["source"] != "cluster" {
		metadata["targetValue"] = "1"
	}
	return metadata
}

func TestEverySourceAgainstEveryGrant(t *testing.T) {
	for _, c := range []struct {
		metadata       keys
		needs          string
		covers, misses []string
	}{
		{keys{"source": "cluster", "configMap": "rule"}, "ConfigMap/rule", []string{"cm/r*", "configmaps/RULE"}, []string{"ConfigMap/rule2", "Deployment/rule"}},
		{keys{"source": "workload", "object": "deploy/web", "measure": "replicas"}, "Deployment/web", []string{"deployments.apps/w?b", "*/web"}, []string{"Deployment/we", "Pod/*", "metric/*", "Deployment", "Deployment.example.com/web"}},
		{keys{"source": "workload", "podSelector": "app=web", "measure": "readyPods"}, "Pod/*", []string{"pods/*"}, []string{"Pod/web", "Pod/?", "Deployment/*"}},
		{keys{"source": "workload", "object": "Metric/m", "measure": "replicas"}, "Metric.example.com/m", []string{"metrics/m"}, []string{"metric/*"}},
		{keys{"source": "customMetric", "object": "Ingress/web", "metricName": "nginx_requests"}, "metric/nginx_requests", []string{"Metric/nginx_*"}, []string{"Ingress/*", "metric/NGINX_*", "metric/nginx"}},
		{keys{"source": "prometheus", "query": "a / b"}, "metric/a,metric/b", []string{"metric/*"}, []string{"metric/a", "metric/b"}},
		{keys{"source": "prometheus", "query": `sum({job="x"})`}, "metric/*", []string{"metric/ *"}, []string{"metric/?", "metric/up"}},
		{keys{"source": "prometheus", "query": `{"a,*'b"}`}, "metric/a???b", nil, []string{"metric/a"}},
		{keys{"source": "traffic", "object": "ing/web", "controller": "ingress-nginx"}, "Ingress/web", []string{"Ingress/*"}, []string{"Service/web", "metric/*"}},
	} {
		t.Run(c.metadata["source"]+" "+c.needs, func(t *testing.T) {
			read := func(access config.Access, reader, annotations string) error {
				_, err := shopEngine(t, access, annotations).Read(t.Context(), from(reader, inShop(c.metadata)))
				return err
			}
			allowed := []string{grant("cache", c.needs), grant("cache", "*"), grant("all_namespaces", c.needs), grant("cache", " Job/x ,\r\n"+c.needs+",")}
			denied := []string{"", grant("cache", ""), grant("other", "*"), grant("cach", "*"), grant("all-namespaces", "*"), grant("cache", "Job/ *")}
			for _, glob := range c.covers {
				allowed = append(allowed, grant("cache", glob))
			}
			for _, glob := range c.misses {
				denied = append(denied, grant("cache", glob), grant("all_namespaces", glob))
			}

			// With access, a reader gets exactly what the owner gets.
			want := fault.ClassOf(read(config.AccessGranted, "shop", ""))
			if want == fault.PermissionDenied || want == fault.InvalidArgument {
				t.Fatalf("the owner gets %s", want)
			}
			for _, annotations := range allowed {
				if err := read(config.AccessGranted, "cache", annotations); fault.ClassOf(err) != want {
					t.Errorf("with {%s}: %v", annotations, err)
				}
			}
			if err := read(config.AccessOpen, "cache", ""); fault.ClassOf(err) != want {
				t.Errorf("with open access: %v", err)
			}
			for _, annotations := range denied {
				if err := read(config.AccessGranted, "cache", annotations); fault.ClassOf(err) != fault.PermissionDenied {
					t.Errorf("with {%s}: got %v, want a denial", annotations, err)
				}
			}
			if err := read(config.AccessGranted, "cache", ""); !strings.HasSuffix(fault.Line(err), "kubectl annotate namespace shop readable-by.farscale.dev/cache='"+c.needs+"'") {
				t.Errorf("the denial is %q", err)
			}
		})
	}
}

func TestDenialRevealsNothing(t *testing.T) {
	denial := func(e *Engine, namespace, object string) string {
		_, err := e.Read(t.Context(), from("cache", keys{"source": "workload", "measure": "replicas", "targetValue": "1", "namespace": namespace, "object": object}))
		sourcetest.WantFault(t, err, fault.PermissionDenied)
		return strings.NewReplacer(namespace, "NS", object, "OBJECT").Replace(err.Error())
	}
	e := shopEngine(t, config.AccessGranted, grant("other", "Deployment/*"))
	if present, absent, nowhere := denial(e, "shop", "Deployment/web"), denial(e, "shop", "Deployment/gone"), denial(e, "void", "Deployment/web"); present != absent || present != nowhere {
		t.Errorf("denials differ:\n%s\n%s\n%s", present, absent, nowhere)
	}
}

func TestDenialKeepsEarlierGrantsAndStaysWhole(t *testing.T) {
	caller := from("cache", inShop(keys{"source": "cluster", "configMap": "rule"}))
	_, err := shopEngine(t, config.AccessGranted, grant("cache", "Pod/*, it's")).Read(t.Context(), caller)
	sourcetest.WantFault(t, err, fault.PermissionDenied, `cache='Pod/*,it'\''s,ConfigMap/rule' --overwrite`)

	_, err = shopEngine(t, config.AccessGranted, grant("cache", strings.Repeat("Pod/x,", 200))).Read(t.Context(), caller)
	sourcetest.WantFault(t, err, fault.PermissionDenied, "ConfigMap/rule", "kubectl edit namespace shop")
}

func TestNoGrantReachesAnotherNamespacesScaleTarget(t *testing.T) {
	_, err := shopEngine(t, config.AccessGranted, "").Read(t.Context(), from("cache", inShop(keys{"source": "workload", "measure": "replicas"})))
	sourcetest.WantFault(t, err, fault.InvalidArgument, "set object or podSelector")
}

func FuzzGlob(f *testing.F) {
	f.Add("nginx_*_total", "nginx_requests_total")
	f.Add("*a*?", "ba")
	plain := regexp.MustCompile(`^[a-z_*?]{0,30}$`)
	f.Fuzz(func(t *testing.T, glob, name string) {
		got := matches(glob, name)
		if want, _ := path.Match(glob, name); plain.MatchString(glob) && plain.MatchString(name) && got != want {
			t.Errorf("matches(%q, %q) = %v, but path.Match says %v", glob, name, got, want)
		}
		s := subject{kind: metricKind, spellings: []string{metricKind}, name: name}
		if globs := splitGlobs(s.glob()); len(globs) != 1 || !s.coveredBy(globs[0]) {
			t.Errorf("the grant printed for %q is %q", name, globs)
		}
	})
}
