package engine_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/farscale/farscale/internal/enginetest"
	"github.com/farscale/farscale/internal/fixture"
	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/engine"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

// careless is a source that ignores every error, and returns a number.
type careless struct {
	claims []source.Claim
	read   func(context.Context, kube.Reader) int
}

func (c careless) Parse(*source.Metadata) source.Trigger { return c }
func (careless) Spec() source.Spec                       { return source.Spec{Target: 1} }
func (c careless) Claims() []source.Claim                { return c.claims }

func (c careless) Read(ctx context.Context, request *source.Request) (source.Reading, error) {
	return source.Reading{Value: float64(c.read(ctx, request.Cluster))}, nil
}

// readShop reads namespace shop for a caller in namespace cache.
func (c careless) readShop(t *testing.T, view kube.View, cfg config.Config) (engine.Result, error) {
	t.Helper()
	e := enginetest.WithSources(t, view, cfg, map[string]source.Source{"careless": c})
	return e.Read(t.Context(), source.Caller{Namespace: "cache", Name: "app", Metadata: map[string]string{"source": "careless", "namespace": "shop"}})
}

func granting(namespace, globs string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, annotations: {%scache: %q}}}", namespace, engine.GrantPrefix, globs)
}

// threeNamespaces grant everything, so only a source's claims limit what it reads.
func threeNamespaces(t *testing.T) kube.View {
	t.Helper()
	documents := []string{fixture.Node{Name: "a"}.String()}
	for _, namespace := range []string{"cache", "shop", "bank"} {
		documents = append(documents, granting(namespace, "*"),
			fixture.Deployment{Name: "web", Namespace: namespace}.String(), fixture.Deployment{Name: "db", Namespace: namespace}.String())
	}
	return sourcetest.View(t, documents...)
}

func deployments(ctx context.Context, r kube.Reader) kube.Table[*kube.Object] {
	table, _ := r.Objects(ctx, kube.Deployments)
	return table
}

func TestASourceReadsOnlyWhatItClaims(t *testing.T) {
	type read = func(context.Context, kube.Reader) int
	get := func(namespace, name string) read {
		return func(ctx context.Context, r kube.Reader) int {
			_, _ = deployments(ctx, r).Get(namespace, name)
			return 1
		}
	}
	list := func(kind kube.Kind, namespace string) read {
		return func(ctx context.Context, r kube.Reader) int {
			table, _ := r.Objects(ctx, kind)
			return len(table.Select(namespace, labels.Everything()))
		}
	}
	pods := func(namespace string) read {
		return func(ctx context.Context, r kube.Reader) int {
			table, _ := r.Pods(ctx)
			return len(table.Select(namespace, labels.Everything()))
		}
	}
	children := func(namespace string) read {
		return func(ctx context.Context, r kube.Reader) int {
			return len(deployments(ctx, r).OwnedBy(&kube.Meta{Namespace: namespace, UID: "1"}))
		}
	}
	samples := func(namespace string) read {
		return func(ctx context.Context, r kube.Reader) int {
			table, _ := r.Pods(ctx)
			found, _ := r.PodSamples(ctx, namespace, table)
			return len(found)
		}
	}
	metric := func(namespace, name string) read {
		return func(ctx context.Context, r kube.Reader) int {
			found, _ := r.CustomMetric(ctx, kube.MetricQuery{Namespace: namespace, Kind: kube.Services, Name: "web", Metric: name, Selector: labels.Everything()})
			return len(found)
		}
	}
	except := func(exception kube.Exception, then read) read {
		return func(ctx context.Context, r kube.Reader) int { return then(ctx, r.Except(exception)) }
	}
	cfg, view := config.Default(), threeNamespaces(t)
	reads := backend.NewReader(t.Context(), cfg.Freshness, cfg.Limits)
	claims := map[string][]source.Claim{
		"nothing": nil,
		"object":  {{Object: kube.Ref{Kind: "deploy", Name: "web"}}},
		"pods":    {{Object: kube.Ref{Kind: "Pod", Name: source.AnyName}}},
		"metric":  {{Metric: "requests"}},
	}
	const anyClaim, always = "object pods metric", "nothing object pods metric"

	for name, test := range map[string]struct {
		read read
		// allowedBy lists the claims with which the read succeeds.
		allowedBy string
	}{
		"its own namespace":      {list(kube.Deployments, "cache"), always},
		"the claimed object":     {get("shop", "web"), "object"},
		"another object":         {get("shop", "db"), ""},
		"an absent object":       {get("shop", "absent"), ""},
		"a third namespace":      {get("bank", "web"), ""},
		"Select":                 {list(kube.Deployments, "shop"), ""},
		"pods":                   {pods("shop"), "pods"},
		"a third's pods":         {pods("bank"), ""},
		"what an object owns":    {children("shop"), "object pods"},
		"what a third owns":      {children("bank"), ""},
		"pod samples":            {samples("shop"), "object pods"},
		"a third's pod samples":  {samples("bank"), ""},
		"the claimed metric":     {metric("shop", "requests"), "metric"},
		"another metric":         {metric("shop", "orders"), ""},
		"a third's metric":       {metric("bank", "requests"), ""},
		"References":             {except(kube.References, get("shop", "db")), "object pods"},
		"References, in a third": {except(kube.References, get("bank", "db")), ""},
		"References, a metric":   {except(kube.References, metric("shop", "orders")), ""},
		"PodCounts":              {except(kube.PodCounts, pods("shop")), anyClaim},
		"PodCounts, in a third":  {except(kube.PodCounts, pods("bank")), ""},
		"PodCounts, not pods":    {except(kube.PodCounts, get("shop", "db")), ""},
		"routes":                 {list(kube.Ingresses, "bank"), ""},
		"RouteCollisions":        {except(kube.RouteCollisions, list(kube.Ingresses, "bank")), always},
		"RouteCollisions, other": {except(kube.RouteCollisions, list(kube.Deployments, "bank")), ""},
		"Services":               {list(kube.Services, "bank"), ""},
		"Services, to match":     {except(kube.RouteCollisions, list(kube.Services, "bank")), always},
		"RouteCollisions, pods":  {except(kube.RouteCollisions, pods("shop")), "pods"},
		"a CRD": {func(ctx context.Context, r kube.Reader) int {
			_, _ = r.Definition(ctx, kube.Kind{GroupKind: kinds.Rollout, Resource: "rollouts"})
			return 1
		}, always},
		"All": {func(ctx context.Context, r kube.Reader) int { return len(deployments(ctx, r).All()) }, ""},
		"Memo": {func(ctx context.Context, r kube.Reader) int {
			return kube.Memo(deployments(ctx, r), "one", func() int { return 1 })
		}, ""},
		"Index": {func(ctx context.Context, r kube.Reader) int {
			return kube.Index(deployments(ctx, r), "count", func(all []*kube.Object) int { return len(all) })
		}, ""},
		"a wider Scope of its own": {func(ctx context.Context, r kube.Reader) int {
			r.View = kube.NewScope(r.View, "bank", kube.Grant{Everything: true})
			return get("bank", "web")(ctx, r)
		}, ""},
		"a backend": {func(ctx context.Context, r kube.Reader) int {
			answer, _ := backend.Get(ctx, reads, r.Asker, backend.Read[int]{
				Backend: "test", Refresh: time.Hour, MaxAge: time.Hour, Fetch: func(context.Context) (int, error) { return 1, nil },
			})
			return answer.Value
		}, anyClaim},
	} {
		for claimed, claim := range claims {
			want := fault.PermissionDenied
			if slices.Contains(strings.Fields(test.allowedBy), claimed) {
				want = ""
			}
			result, err := careless{claim, test.read}.readShop(t, view, cfg)
			if fault.ClassOf(err) != want || err != nil && (result.Value != 0 || result.Active) {
				t.Errorf("claiming %s and reading %s: got %v (%v), want %q", claimed, name, result.Value, err, want)
			}
		}
	}
}

func TestADeniedReadingSpoilsNoMemo(t *testing.T) {
	open := config.Default()
	open.Access = config.AccessOpen
	for name, read := range map[string]func(context.Context, kube.Reader) int{
		"Memo": func(ctx context.Context, r kube.Reader) int {
			table := deployments(ctx, r)
			return kube.Memo(table, "count", func() int { return len(table.All()) })
		},
		"Index": func(ctx context.Context, r kube.Reader) int {
			return kube.Index(deployments(ctx, r), "count", func(all []*kube.Object) int { return len(all) })
		},
		"a Memo that is allowed, of a list that is not": func(ctx context.Context, r kube.Reader) int {
			routes, _ := r.Except(kube.RouteCollisions).Objects(ctx, kube.Ingresses)
			return kube.Memo(routes, "count", func() int { return len(deployments(ctx, r).All()) })
		},
	} {
		view := threeNamespaces(t)
		for range 2 {
			if result, err := (careless{read: read}).readShop(t, view, config.Default()); fault.ClassOf(err) != fault.PermissionDenied {
				t.Errorf("%s: got %v (%v), want a denial", name, result.Value, err)
			}
		}
		if result, err := (careless{read: read}).readShop(t, view, open); err != nil || result.Value != 6 {
			t.Errorf("%s: the next reader got %v (%v), want 6", name, result.Value, err)
		}
	}
}

func TestAGrantReachesWhatBelongsToItsObject(t *testing.T) {
	objects := []string{
		fixture.Node{Name: "a"}.String(), fixture.Deployment{Name: "web", Namespace: "shop", Replicas: 4}.String(),
		`{apiVersion: farscale.dev/v1alpha1, kind: ScaleProxy, metadata: {name: proxy, namespace: shop}, spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`,
		`{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: web, namespace: shop}, spec: {replicas: 3, workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`,
		`{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web, namespace: shop, ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: web}]}}`,
		`{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop, labels: {app: web}, ownerReferences: [{kind: ReplicaSet, name: web}]}, spec: {containers: [{name: app}]}}`,
		`{apiVersion: metrics.k8s.io/v1beta1, kind: PodMetrics, metadata: {name: web, namespace: shop}, containers: [{name: app, usage: {cpu: 2}}]}`,
		`{apiVersion: custom.metrics.k8s.io/v1beta2, kind: MetricValue, describedObject: {kind: Pod, name: web, namespace: shop}, metric: {name: jobs}, value: 7}`,
	}
	for _, test := range []struct {
		grant, keys string
		want        float64
	}{
		{"ScaleProxy/proxy", "source=workload measure=replicas object=ScaleProxy/proxy", 4},
		{"Rollout/web", "source=workload measure=replicas object=Rollout/web", 3},
		{"Rollout/web", "source=workload measure=readyPods object=Rollout/web podSelector=app=web", 1},
		{"Pod/*", "source=workload measure=cpu podSelector=app=web", 2},
		{"metric/jobs", "source=customMetric metricName=jobs podSelector=app=web", 7},
		{"", "source=cluster measure=nodes", 1},
	} {
		metadata := map[string]string{"namespace": "shop", "targetValue": "1"}
		for pair := range strings.FieldsSeq(test.keys) {
			key, value, _ := strings.Cut(pair, "=")
			metadata[key] = value
		}
		e := enginetest.New(t, sourcetest.View(t, append(objects, granting("shop", test.grant))...), config.Default())
		if result, err := e.Read(t.Context(), source.Caller{Namespace: "cache", Name: "app", Metadata: metadata}); err != nil || result.Value != test.want {
			t.Errorf("%s: got %v (%v), want %v", test.keys, result.Value, err, test.want)
		}
	}
}

func TestAQueryWithNoSelectorNeedsNoGrant(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"status": "success", "data": {"resultType": "vector", "result": [{"metric": {}, "value": [1, "3"]}]}}`)
	}))
	defer server.Close()
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte("prometheus: [{name: main, url: '"+server.URL+"'}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg, err := config.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	e := enginetest.New(t, sourcetest.View(t), cfg)
	read := func(query string) (engine.Result, error) {
		return e.Read(t.Context(), source.Caller{Namespace: "cache", Metadata: map[string]string{
			"source": "prometheus", "namespace": "shop", "query": query, "targetValue": "1",
		}})
	}
	if result, err := read("vector(3)"); err != nil || result.Value != 3 {
		t.Errorf("got %v (%v), want 3", result.Value, err)
	}
	_, err = read("sum(up)")
	sourcetest.WantFault(t, err, fault.PermissionDenied, "metric/up")
}
