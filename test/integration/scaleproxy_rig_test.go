package integration

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/scaleproxy"
	"github.com/farscale/farscale/scaler/scaleproxy/v1alpha1"
	"github.com/farscale/farscale/test/cluster"
)

// proxyRights are the rules of docs/scale-proxy.md, and all that the controller has here.
const proxyRights = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: proxy-rig}
rules:
  - {apiGroups: [farscale.dev], resources: [scaleproxies], verbs: [get, list, watch, update]}
  - {apiGroups: [farscale.dev], resources: [scaleproxies/status], verbs: [update]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [list, watch]}
  - {apiGroups: [testcrds.group.test], resources: [barekinds, caches], verbs: [get, list, watch]}
  - {apiGroups: [testcrds.group.test], resources: [barekinds/scale], verbs: [get, update]}
  - {apiGroups: [testcrds.group.test], resources: [caches], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: proxy-rig}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: proxy-rig}
subjects: [{kind: User, name: proxy-rig}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: proxy-rig}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [farscale-proxy-controller], verbs: [get, update]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: proxy-rig}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: proxy-rig}
subjects: [{kind: User, name: proxy-rig}]
`

// proxyRig runs the ScaleProxy controller in this process. A test can delay or drop
// its requests. A controller serves the whole cluster, so these tests are not parallel.
type proxyRig struct {
	*testing.T
	ns    string
	kinds []config.ProxiedKind
	// watchIdle is the controller's option of that name.
	watchIdle time.Duration

	// Both count by URL path.
	requests, openWatches counters
	// beforeWrite may hold up or drop a write to a proxy or a target.
	beforeWrite atomic.Pointer[func(*http.Request) error]
	// watchGate, when locked, keeps the controller's caches from hearing of anything.
	watchGate sync.RWMutex
}

type counters struct {
	mu     sync.Mutex
	counts map[string]int
}

func (c *counters) add(key string, n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil {
		c.counts = map[string]int{}
	}
	c.counts[key] += n
}

// containing returns the sum for the keys that contain text.
func (c *counters) containing(text string) (sum int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, count := range c.counts {
		if strings.Contains(key, text) {
			sum += count
		}
	}
	return sum
}

func newProxyRig(t *testing.T, moreKinds ...config.ProxiedKind) *proxyRig {
	cluster.Must(t, shared.InstallCRDs(t.Context(), cluster.ScaleProxyCRDs, cluster.OperatorCRDs))
	r := &proxyRig{T: t, ns: shared.Namespace(t), kinds: append(moreKinds,
		config.ProxiedKind{Group: "testcrds.group.test", Kind: "BareKind"},
		config.ProxiedKind{Group: "testcrds.group.test", Kind: "Cache", ReplicasPath: ".spec.size"},
	)}
	shared.Apply(t, r.ns, proxyRights)
	t.Cleanup(func() {
		proxies := shared.Dynamic.Resource(schema.GroupVersionResource{Group: "farscale.dev", Version: "v1alpha1", Resource: "scaleproxies"})
		cluster.Must(t, proxies.Namespace(r.ns).DeleteCollection(context.Background(), metav1.DeleteOptions{}, metav1.ListOptions{}))
		for _, resource := range []string{"/pods", "/replicasets", "/customresourcedefinitions", "/secrets"} {
			if n := r.requests.containing(resource); n > 0 {
				t.Errorf("the controller made %d requests for %s, want none", n, resource)
			}
		}
	})
	return r
}

// start runs a controller until stop is called, or the test ends.
func (r *proxyRig) start(httpListen string) (stop func()) {
	access := rest.CopyConfig(shared.Config)
	access.Impersonate.UserName = "proxy-rig"
	access.Wrap(func(next http.RoundTripper) http.RoundTripper { return proxyTransport{r, next} })
	options := scaleproxy.Options{Kinds: r.kinds, HTTPListen: httpListen, LeaseNamespace: r.ns, Log: slog.New(slog.DiscardHandler), WatchIdle: r.watchIdle}

	ctx, cancel := context.WithCancel(r.Context())
	done := make(chan error)
	go func() { done <- scaleproxy.Run(ctx, access, options) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			r.Errorf("the controller: %v", err)
		}
	})
	r.Cleanup(stop)
	return stop
}

type proxyTransport struct {
	rig  *proxyRig
	next http.RoundTripper
}

func (w proxyTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	path := request.URL.Path
	w.rig.requests.add(path, 1)
	isWrite := request.Method != http.MethodGet && strings.Contains(path, w.rig.ns) &&
		!strings.Contains(path, "/leases") && !strings.Contains(path, "/events")
	if hook := w.rig.beforeWrite.Load(); hook != nil && isWrite {
		if err := (*hook)(request); err != nil {
			return nil, err
		}
	}
	response, err := w.next.RoundTrip(request)
	if err == nil && request.URL.Query().Has("watch") && strings.HasSuffix(path, "/scaleproxies") {
		response.Body = gatedBody{response.Body, &w.rig.watchGate}
	}
	if err == nil && request.URL.Query().Has("watch") {
		w.rig.openWatches.add(path, 1)
		response.Body = closingBody{response.Body, sync.OnceFunc(func() { w.rig.openWatches.add(path, -1) })}
	}
	return response, err
}

type closingBody struct {
	io.ReadCloser
	closed func()
}

func (b closingBody) Close() error {
	b.closed()
	return b.ReadCloser.Close()
}

type gatedBody struct {
	io.ReadCloser
	gate *sync.RWMutex
}

func (b gatedBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	b.gate.RLock()
	defer b.gate.RUnlock()
	return n, err
}

// holdWrite lets that many writes pass, and holds the rest until release. Status
// writes pass, and do not count. reached is closed when the first is held.
func (r *proxyRig) holdWrite(after int32) (reached <-chan struct{}, release func()) {
	held, released := make(chan struct{}), make(chan struct{})
	var writes atomic.Int32
	r.beforeWrite.Store(new(func(request *http.Request) error {
		if strings.HasSuffix(request.URL.Path, "/status") {
			return nil
		}
		switch n := writes.Add(1); {
		case n <= after:
			return nil
		case n == after+1:
			close(held)
		}
		select {
		case <-released:
			return nil
		case <-request.Context().Done():
			return request.Context().Err()
		}
	}))
	return held, func() { r.beforeWrite.Store(nil); close(released) }
}

func (r *proxyRig) await(signal <-chan struct{}) {
	r.Helper()
	select {
	case <-signal:
	case <-time.After(proxyTimeout):
		r.Fatal("the controller never came to the write")
	}
}

const proxyTimeout = 20 * time.Second

// proxiedKind is one of the two ways in which a count is written.
type proxiedKind struct{ kind, field string }

func bareKind() proxiedKind  { return proxiedKind{"BareKind", "replicas"} }
func cacheKind() proxiedKind { return proxiedKind{"Cache", "size"} }

func (k proxiedKind) target(name string, count int) string {
	return fmt.Sprintf("{apiVersion: testcrds.group.test/v1alpha1, kind: %s, metadata: {name: %s}, spec: {%s: %d}}", k.kind, name, k.field, count)
}

func (k proxiedKind) proxy(name, target, moreSpec string) string {
	return fmt.Sprintf("{apiVersion: farscale.dev/v1alpha1, kind: ScaleProxy, metadata: {name: %s}, "+
		"spec: {targetRef: {apiVersion: testcrds.group.test/v1alpha1, kind: %s, name: %s}, %s}}", name, k.kind, target, moreSpec)
}

func (r *proxyRig) apply(documents ...string) {
	r.Helper()
	shared.Apply(r, r.ns, strings.Join(documents, "\n---\n"))
}

// pair makes a target and its proxy, both of one name, and waits until they agree.
func (r *proxyRig) pair(k proxiedKind, name string, count int) {
	r.Helper()
	r.apply(k.target(name, count), k.proxy(name, name, ""))
	r.settles(name, count, 0)
}

// ask writes to a proxy as the HPA does.
func (r *proxyRig) ask(proxy string, count int) {
	r.Helper()
	shared.Patch(r, r.ns, "scaleproxy/"+proxy, fmt.Sprintf("spec: {replicas: %d}", count), "scale")
}

func (r *proxyRig) edit(k proxiedKind, name string, count int) {
	r.Helper()
	shared.Patch(r, r.ns, k.kind+"/"+name, fmt.Sprintf("spec: {%s: %d}", k.field, count))
}

// waitFor waits until the controller has seen the proxy's spec, and check passes.
func (r *proxyRig) waitFor(name string, check func(proxy *v1alpha1.ScaleProxy, ready *metav1.Condition) bool) *v1alpha1.ScaleProxy {
	r.Helper()
	var proxy *v1alpha1.ScaleProxy
	cluster.EventuallyWithin(r, proxyTimeout, func() error {
		object, err := shared.Get(r.Context(), r.ns, "scaleproxy/"+name)
		if err != nil {
			return err
		}
		proxy = &v1alpha1.ScaleProxy{}
		cluster.Must(r, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, proxy))
		ready := meta.FindStatusCondition(proxy.Status.Conditions, v1alpha1.ConditionReady)
		if ready == nil || proxy.Status.ObservedGeneration != proxy.Generation || !check(proxy, ready) {
			return fmt.Errorf("%s has generation %d, spec %v and status %v", name, proxy.Generation, object.Object["spec"], object.Object["status"])
		}
		return nil
	})
	return proxy
}

// settles waits until a proxy and its target agree on count. The target's
// generation then proves that its spec changed only that many times.
func (r *proxyRig) settles(name string, count int, changes int64) {
	r.Helper()
	proxy := r.waitFor(name, func(proxy *v1alpha1.ScaleProxy, ready *metav1.Condition) bool {
		return ready.Status == metav1.ConditionTrue && int(*proxy.Spec.Replicas) == count && int(*proxy.Status.Replicas) == count
	})
	r.targetHas(proxy.Spec.TargetRef.String(), count, changes)
}

func (r *proxyRig) targetHas(object string, count int, changes int64) {
	r.Helper()
	cluster.Must(r, shared.HasReplicas(r.Context(), r.ns, object, count))
	target, err := shared.Get(r.Context(), r.ns, object)
	cluster.Must(r, err)
	if got := target.GetGeneration() - 1; got != changes {
		r.Fatalf("%s was changed %d times, want %d", object, got, changes)
	}
}

func (r *proxyRig) refuses(name string, reason v1alpha1.Reason, fix string) {
	r.Helper()
	r.waitFor(name, func(_ *v1alpha1.ScaleProxy, ready *metav1.Condition) bool {
		return ready.Status == metav1.ConditionFalse && ready.Reason == string(reason) && strings.Contains(ready.Message, fix)
	})
}

const noPods = "farscale.dev/no-pods,!farscale.dev/no-pods"

// shows waits until a ready proxy has the selector, and its WorkloadFound condition the reason and message.
func (r *proxyRig) shows(name, selector string, reason v1alpha1.Reason, message string) {
	r.Helper()
	r.waitFor(name, func(proxy *v1alpha1.ScaleProxy, ready *metav1.Condition) bool {
		found := meta.FindStatusCondition(proxy.Status.Conditions, v1alpha1.ConditionWorkloadFound)
		return ready.Status == metav1.ConditionTrue && proxy.Status.Selector == selector &&
			found.Reason == string(reason) && strings.Contains(found.Message, message)
	})
}

// ownedBy returns the metadata field that makes object an owner.
func (r *proxyRig) ownedBy(object string) string {
	r.Helper()
	owner, err := shared.Get(r.Context(), r.ns, object)
	cluster.Must(r, err)
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s}]", owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID())
}

// grant gives the controller one more rule, until the test ends. A second call for the resource replaces it.
func (r *proxyRig) grant(group, resource, verbs string) {
	r.Helper()
	name := "proxy-rig-" + strings.ReplaceAll(resource, "/", "-")
	if _, err := shared.Get(r.Context(), "", "clusterrole/"+name); err != nil {
		r.Cleanup(func() { shared.Delete(r, "", "clusterrole/"+name) })
	}
	r.apply(fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: %[1]s}
rules: [{apiGroups: [%[2]s], resources: [%[3]s], verbs: [%[4]s]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}
subjects: [{kind: User, name: proxy-rig}]
`, name, group, resource, verbs))
}

// run is a subtest on the same controller.
func (r *proxyRig) run(name string, test func()) {
	parent := r.T
	defer func() { r.T = parent }()
	parent.Run(name, func(t *testing.T) {
		r.T = t
		test()
	})
}
