package snapshot_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farscale/farscale/internal/enginetest"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/manifest"
	"github.com/farscale/farscale/scaler/snapshot"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

// files serves manifests in place of an API server, except for one forbidden kind.
type files struct {
	objects   []manifest.Object
	forbidden string
}

func (f *files) List(_ context.Context, kind kube.Kind, namespace string) (found []*unstructured.Unstructured, err error) {
	if kind.Kind == f.forbidden {
		return nil, errors.New("forbidden")
	}
	for _, o := range f.objects {
		if o.GetKind() == kind.Kind && (namespace == "" || o.GetNamespace() == namespace) {
			found = append(found, o.DeepCopy())
		}
	}
	return found, nil
}

func (f *files) Get(ctx context.Context, kind kube.Kind, namespace, name string) (found *unstructured.Unstructured, err error) {
	all, err := f.List(ctx, kind, namespace)
	if at := slices.IndexFunc(all, func(o *unstructured.Unstructured) bool { return o.GetName() == name }); at >= 0 {
		found = all[at]
	}
	return found, err
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// shop returns the test's cluster, after replacing texts in its manifests.
func shop(t *testing.T, replacements ...string) (snapshot.Cluster, *files) {
	t.Helper()
	text := strings.NewReplacer(replacements...).Replace(string(must(os.ReadFile("testdata/cluster.yaml"))))
	f := &files{objects: must(manifest.Read("cluster.yaml", strings.NewReader(text), 1<<20))}
	cfg := config.Default()
	sources := enginetest.Sources(t, cfg)
	return snapshot.Cluster{View: must(kube.NewSnapshot(f.objects)), Objects: f, Config: cfg, Sources: sources}, f
}

func take(t *testing.T, cluster snapshot.Cluster, namespace string) (text, warnings string) {
	t.Helper()
	taken, err := snapshot.Take(t.Context(), cluster, namespace)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := taken.Write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String(), strings.Join(taken.Warnings, "\n")
}

func TestEveryTriggerReadsTheSame(t *testing.T) {
	cluster, _ := shop(t)
	text, warnings := take(t, cluster, "shop")
	if strings.Contains(warnings, "\n") || !strings.Contains(warnings, "pass --config beside --snapshot to read trigger 1 of ScaledObject shop/web") {
		t.Errorf("want one warning, about Prometheus, got:\n%s", warnings)
	}
	want := []struct {
		value float64
		class fault.Class
	}{
		{value: 120}, {value: 100 << 20}, {value: 2}, {value: 8}, {class: fault.PermissionDenied},
		{value: 30000}, {value: 35000}, {value: 0.3}, {class: fault.FailedPrecondition}, {class: fault.InvalidArgument},
	}
	var lines [2][]string
	for side, view := range []kube.View{cluster.View, sourcetest.View(t, text)} {
		e := enginetest.WithSources(t, view, cluster.Config, cluster.Sources)
		triggers := must(must(kube.Reader{View: view}.ScaledObjects(t.Context())).Get("shop", "db")).Triggers
		for i, w := range want {
			got, err := e.Read(t.Context(), source.Caller{Namespace: "shop", Name: "db", Metadata: triggers[i].Metadata})
			if fault.ClassOf(err) != w.class || math.Abs(got.Value-w.value) > 1e-9 {
				t.Errorf("side %d, trigger %d reads %v (%v), want %+v", side, i+1, got.Value, err, w)
			}
			if err != nil {
				lines[side] = append(lines[side], err.Error())
			}
		}
	}
	if !slices.Equal(lines[0], lines[1]) {
		t.Errorf("the errors differ:\n%q\n%q", lines[0], lines[1])
	}
}

func TestOnlyTheAllowListIsSaved(t *testing.T) {
	cluster, _ := shop(t)
	text, warnings := take(t, cluster, "shop")
	for line := range strings.Lines(text + warnings) {
		if strings.Contains(strings.ToLower(line), "leak") || strings.Contains(line, "kind: Secret") || strings.Contains(line, "name: closed") {
			t.Errorf("saved %q", line)
		}
	}
	for _, kept := range []string{
		"paused-scale-in", "kind: ScaledJob", "type: rabbitmq", "tlsClientKey: REDACTED", "kind: TriggerAuthentication", "name: keda-hpa-db",
		"specReplicasPath: .spec.pool.servers", "servers: 2", `version: "1.10"`, "--target=deployment/web\n",
		"gatewayClassName: main", "controllerName: istio.io", "kubernetes.io/ingress.class: nginx", "port: 80",
	} {
		if !strings.Contains(text, kept) {
			t.Errorf("lacks %q", kept)
		}
	}
}

func TestScope(t *testing.T) {
	cluster, _ := shop(t)
	if text, _ := take(t, cluster, ""); !strings.Contains(text, "mark: LEAK") {
		t.Error("all namespaces lack the target in namespace closed")
	}
	cluster.Config.Access = config.AccessOpen
	if text, _ := take(t, cluster, "shop"); !strings.Contains(text, "mark: LEAK") {
		t.Error("open access lacks the Deployment in namespace closed")
	}
	if _, err := snapshot.Take(t.Context(), cluster, "open"); err == nil || !strings.Contains(err.Error(), "-A") {
		t.Errorf("a namespace with no ScaledObject gives %v", err)
	}
}

func TestOrderIsFixed(t *testing.T) {
	cluster, f := shop(t)
	first, _ := take(t, cluster, "")
	random := rand.New(rand.NewPCG(1, 2))
	for range 3 {
		random.Shuffle(len(f.objects), func(i, j int) { f.objects[i], f.objects[j] = f.objects[j], f.objects[i] })
		if again, _ := take(t, cluster, ""); again != first {
			t.Fatalf("the snapshot changed from\n%s\nto\n%s", first, again)
		}
	}
}

func TestWhatCannotBeReadIsSaid(t *testing.T) {
	for kind, phrases := range map[string][]string{
		"Node":                     {"nodes were not saved: forbidden", "trigger 3 of ScaledObject shop/db reads as FailedPrecondition on the snapshot, but read 2 on the cluster"},
		"ConfigMap":                {`ConfigMap "rule" was not saved: forbidden`},
		"CustomResourceDefinition": {"databases.example.com was not saved: forbidden"},
	} {
		cluster, f := shop(t)
		f.forbidden = kind
		_, warnings := take(t, cluster, "shop")
		for _, phrase := range phrases {
			if !strings.Contains(warnings, phrase) {
				t.Errorf("without %s, no warning says %q:\n%s", kind, phrase, warnings)
			}
		}
	}
}

func TestTimeStopsWhenTheSnapshotIsTaken(t *testing.T) {
	// The newest sample is then of a pod that is not saved, and all saved ones are stale.
	cluster, _ := shop(t, ", containers: [{name: app, usage: {cpu: \"1\"}}]", ", timestamp: 2026-01-01T13:00:00Z",
		", containers: [{name: app, usage", ", timestamp: 2026-01-01T12:00:00Z, containers: [{name: app, usage",
		"timestamp: 2026-01-01T12:00:00Z, window", "window", "}, value: ", "}, timestamp: 2026-01-01T12:00:00Z, value: ")
	text, warnings := take(t, cluster, "shop")
	if got := sourcetest.View(t, text).Now(); !got.Equal(cluster.View.Now()) || got.Hour() != 13 || strings.Contains(warnings, "on the cluster") {
		t.Errorf("now is %s, want %s; warnings: %s", got, cluster.View.Now(), warnings)
	}
}

func TestMetricSelectorsSurvive(t *testing.T) {
	for selector, saved := range map[string]string{
		"code==200":         "{matchLabels: {code: '200'}}",
		"code in (200,201)": "{matchExpressions: [{key: code, operator: In, values: ['200', '201']}]}",
		"!code":             "{matchExpressions: [{key: code, operator: DoesNotExist}]}",
	} {
		cluster, _ := shop(t, "code=200", `"`+selector+`"`, `{matchLabels: {code: "200"}}`, saved)
		if text, warnings := take(t, cluster, "shop"); strings.Contains(warnings, "on the cluster") || !strings.Contains(text, `value: "30000"`) {
			t.Errorf("%s was not saved with its value: %s", selector, warnings)
		}
	}
}
