package integration

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/farscale/farscale/internal/enginetest"
	"github.com/farscale/farscale/internal/fixture"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/engine"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/sourcetest"
	"github.com/farscale/farscale/test/cluster"
)

var liveObjects = fixture.Deployment{Name: "web", Replicas: 2}.String() + `---
apiVersion: v1
kind: Pod
metadata: {name: web, labels: {app: web}, ownerReferences: [{apiVersion: v1, kind: Secret, name: key, uid: key}]}
spec: {containers: [{name: app, image: app}]}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: rule}, data: {ladder: '{"nodesToReplicas": [[0, 7]]}'}}`

const (
	noNodes     = "source: cluster, measure: nodes, nodeSelector: no-such-label, targetValue: '1'"
	ruleOfSeven = "source: cluster, configMap: rule, nodeSelector: no-such-label"
	webReplicas = "source: workload, measure: replicas, object: deploy/web, targetValue: '1'"
	webPods     = "source: workload, measure: replicas, podSelector: app=web, targetValue: '1'"
)

// liveRig is an engine on the shared API server, with a record of its requests.
type liveRig struct {
	*testing.T
	engine    *engine.Engine
	namespace string

	mu       sync.Mutex
	requests []*http.Request
	// forbidden is a resource that is asked for as a user with no rights.
	forbidden string

	configMapBytes atomic.Int64
}

func newLiveRig(t *testing.T, adjust func(*config.Config)) *liveRig {
	t.Helper()
	r := &liveRig{T: t, namespace: shared.Namespace(t)}
	shared.Apply(t, r.namespace, liveObjects)
	cfg := config.Default()
	cfg.Freshness.FirstRead = time.Minute
	adjust(&cfg)
	connection := rest.CopyConfig(shared.Config)
	connection.Wrap(func(next http.RoundTripper) http.RoundTripper { return recordedWire{next, r} })

	r.engine = enginetest.NewLive(t, connection, cfg).Engine
	return r
}

type recordedWire struct {
	next http.RoundTripper
	rig  *liveRig
}

func (w recordedWire) RoundTrip(request *http.Request) (*http.Response, error) {
	w.rig.mu.Lock()
	w.rig.requests = append(w.rig.requests, request)
	if path.Base(request.URL.Path) == w.rig.forbidden {
		request = request.Clone(request.Context())
		request.Header.Set("Impersonate-User", "nobody")
	}
	w.rig.mu.Unlock()
	response, err := w.next.RoundTrip(request)
	if err == nil && path.Base(request.URL.Path) == "configmaps" {
		response.Body = countedBody{response.Body, &w.rig.configMapBytes}
	}
	return response, err
}

type countedBody struct {
	io.ReadCloser
	bytes *atomic.Int64
}

func (b countedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.bytes.Add(int64(n))
	return n, err
}

// requestsFor counts the requests whose address contains text.
func (r *liveRig) requestsFor(text string) (count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, request := range r.requests {
		if strings.Contains(request.URL.String(), text) {
			count++
		}
	}
	return count
}

// watching waits until exactly these resources have a watch open. ScaledObjects
// are left out, since their CRD is there only if another test has installed it.
func (r *liveRig) watching(want ...string) {
	r.Helper()
	cluster.Eventually(r, func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		var open []string
		for _, request := range r.requests {
			if resource := path.Base(request.URL.Path); request.URL.Query().Has("watch") && request.Context().Err() == nil && resource != "scaledobjects" {
				open = append(open, resource)
			}
		}
		if slices.Sort(open); !slices.Equal(open, want) {
			return fmt.Errorf("the open watches are %v, want %v", open, want)
		}
		return nil
	})
}

func (r *liveRig) caller(namespace, keys string) source.Caller {
	r.Helper()
	caller := source.Caller{Namespace: namespace, Name: "app"}
	cluster.Must(r, yaml.Unmarshal([]byte("{"+keys+"}"), &caller.Metadata))
	return caller
}

func (r *liveRig) read(keys string) (float64, error) {
	result, err := r.engine.Read(r.Context(), r.caller(r.namespace, keys))
	return result.Value, err
}

func (r *liveRig) reads(keys string, want float64) {
	r.Helper()
	if got, err := r.read(keys); err != nil || got != want {
		r.Fatalf("%s: got %v (%v), want %v", keys, got, err, want)
	}
}

// follow opens a stream, and returns a wait for its number of pushes.
func (r *liveRig) follow(ctx context.Context, keys string) (pushed func(want int32)) {
	var pushes atomic.Int32
	caller := r.caller(r.namespace, keys)
	go func() { _ = r.engine.Follow(ctx, caller, func() error { pushes.Add(1); return nil }) }()
	return func(want int32) {
		r.Helper()
		cluster.Eventually(r, func() error {
			if got := pushes.Load(); got != want {
				return fmt.Errorf("%s: %d pushes, want %d", keys, got, want)
			}
			return nil
		})
	}
}

// onlyEvents leaves nothing that would be retried or renewed while a test runs.
func onlyEvents(cfg *config.Config) {
	cfg.Freshness.Watch, cfg.Freshness.Failure = time.Hour, time.Hour
}

func TestPollMakesNoRequest(t *testing.T) {
	t.Parallel()
	r := newLiveRig(t, onlyEvents)
	poll := func() {
		for keys, want := range map[string]float64{noNodes: 0, ruleOfSeven: 7, webReplicas: 2, webPods: 1} {
			r.reads(keys, want)
		}
	}
	poll()
	r.watching("configmaps", "deployments", "nodes", "pods", "replicasets")
	before := r.requestsFor("/v1/")
	discoveries := r.requestsFor("") - before
	for range 100 {
		poll()
	}
	// The list of kinds is read once a minute, with two requests.
	if made := r.requestsFor("/v1/") - before; made > 0 || r.requestsFor("") > before+discoveries+2 {
		t.Errorf("400 polls made %d requests", r.requestsFor("")-before-discoveries)
	}
}

func TestWatchesStartOnDemandAndStopWhenIdle(t *testing.T) {
	t.Parallel()
	r := newLiveRig(t, func(cfg *config.Config) { cfg.Freshness.Idle = time.Second })
	if r.engine.Spec(r.caller(r.namespace, webPods)); r.requestsFor("") > 0 {
		t.Error("there were requests before the first reading")
	}
	r.follow(t.Context(), ruleOfSeven)(1)
	r.watching("configmaps", "nodes")

	workloads, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	r.follow(workloads, webReplicas)(1)
	r.watching("configmaps", "deployments", "nodes", "replicasets")
	if r.requestsFor("/pods") > 0 {
		t.Error("pods were read before any trigger needed them")
	}
	r.follow(workloads, webPods)(1)
	r.watching("configmaps", "deployments", "nodes", "pods", "replicasets")

	hangUp()
	r.watching("configmaps", "nodes")
	r.reads(webPods, 1)
}

func TestNodesBeyondTheFirstPageCount(t *testing.T) {
	t.Parallel()
	const count = 501
	r := newLiveRig(t, onlyEvents)
	selector := "pool=" + r.namespace
	t.Cleanup(func() {
		cluster.Must(t, shared.Client.CoreV1().Nodes().DeleteCollection(context.Background(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: selector}))
	})
	var creating errgroup.Group
	creating.SetLimit(16)
	for i := range count {
		creating.Go(func() error {
			return shared.CreateNode(t.Context(), cluster.Node{Name: fmt.Sprint(r.namespace, "-", i), Labels: map[string]string{"pool": r.namespace}})
		})
	}
	cluster.Must(t, creating.Wait())

	r.reads("source: cluster, measure: nodes, targetValue: '1', nodeSelector: "+selector, count)
	if r.requestsFor("/nodes?continue=") == 0 {
		t.Error("the nodes came in one page")
	}
}

func TestGrantAppliesToAnOpenStream(t *testing.T) {
	t.Parallel()
	r := newLiveRig(t, onlyEvents)
	owner := shared.Namespace(t)
	shared.Apply(t, owner, liveObjects)
	keys := webReplicas + ", namespace: " + owner
	grant := func(globs string) {
		shared.Patch(t, "", "namespace/"+owner, fmt.Sprintf("metadata: {annotations: {%s: %s}}", engine.GrantPrefix+r.namespace, globs))
	}
	pushed := r.follow(t.Context(), keys)
	r.watching("namespaces")
	pushed(0)
	grant("Deployment/web")
	pushed(1)

	grant("null")
	cluster.Eventually(t, func() error {
		if _, err := r.read(keys); fault.ClassOf(err) != fault.PermissionDenied {
			return fmt.Errorf("got %w, want a denial", err)
		}
		return nil
	})
	// With a grant, this would be a second change to active.
	shared.Patch(t, owner, "deployment/web", "spec: {replicas: 0}")
	cluster.Consistently(t, 1, func() error { pushed(1); return nil })
	shared.Patch(t, owner, "deployment/web", "spec: {replicas: 1}")
	cluster.Consistently(t, 1, func() error { pushed(1); return nil })
	grant("Deployment/web")
	pushed(2)
}

func TestSecretsAreNeverRead(t *testing.T) {
	t.Parallel()
	r := newLiveRig(t, onlyEvents)
	const readyPodsOf = "source: workload, measure: readyPods, targetValue: '1', object: "
	for _, object := range []string{"Secret/key", "secrets/key", "configmap/rule, child: secret/key"} {
		if _, err := r.read(readyPodsOf + object); err == nil {
			t.Errorf("%s has a value", object)
		}
	}
	_, err := r.read(readyPodsOf + "secret/key")
	sourcetest.WantFault(t, err, fault.InvalidArgument, "never reads Secrets")
	// The search for children climbs from the pods, of which one is owned by a Secret.
	_, err = r.read(readyPodsOf + "configmap/rule")
	sourcetest.WantFault(t, err, fault.FailedPrecondition, "owns no workload")
	if r.requestsFor("/pods") == 0 || r.requestsFor("/secrets") > 0 {
		t.Errorf("%d requests for pods and %d for Secrets, want some and none", r.requestsFor("/pods"), r.requestsFor("/secrets"))
	}
}
