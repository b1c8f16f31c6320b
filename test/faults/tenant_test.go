//go:build e2e

package faults

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	pb "github.com/kedacore/keda/v2/pkg/scalers/externalscaler"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farscale/farscale/test/cluster"
)

const (
	chartMemoryLimit = "GOMEMLIMIT=435MiB"
	peakMemory       = 256 * mi
	// spareMemory is for what Go never gives back, such as the record of each goroutine.
	spareMemory = 10 * mi
	// freshWithin is freshness.watch below. It is also more than a scrape and prometheus.maxAge.
	freshWithin = 12 * time.Second
)

// Every limit has its default. Only the times are shorter.
const tenantConfig = `
prometheus: [{name: main, url: %q}, {name: troubled, url: %q}]
freshness:
  watch: 12s
  metrics: {refresh: 2s, maxAge: 20s}
  prometheus: {refresh: 2s, maxAge: 10s}
  idle: 15s
`

// TestOneNamespaceCannotHurtAnother has a cluster of its own, with no KEDA, which
// some of these objects would hang. The test makes KEDA's calls.
func TestOneNamespaceCannotHurtAnother(t *testing.T) {
	c := cluster.New(t, cluster.Options{})
	cluster.Must(t, c.InstallCRDs(t.Context(), cluster.KEDACRDs))
	c.ServeAPI(t, "metrics.k8s.io/v1beta1", slowMetricsServer())
	prometheus, troubled := cluster.NewPrometheus(t), newTroubledPrometheus(t)
	local := cluster.FreeAddress().String()
	farscale := c.NewFarscale(t, cluster.FarscaleOptions{
		Config: fmt.Sprintf(tenantConfig, prometheus.URL, troubled.URL),
		Args:   []string{"--local-listen=" + local, "--profiling"}, Env: []string{chartMemoryLimit},
	})

	quiet := newQuietTenant(t, c, prometheus, farscale.Address())
	greedy := &greedyTenant{T: t, cluster: c, keda: quiet.keda, people: local}
	before := liveMemory(t, farscale)
	greedy.createObjects()

	ctx, deleteTriggers := context.WithCancel(t.Context())
	var work sync.WaitGroup
	defer work.Wait()
	defer deleteTriggers()
	started := time.Now()
	done := greedy.doEverything(ctx, &work)
	// The last round of changes starts once every input has had its full effect.
	for finished := false; !finished; {
		select {
		case <-done:
			finished = true
		default:
		}
		quiet.changeEverything(t)
	}
	deleteTriggers()
	work.Wait()
	greedy.deleteWatchedObjects()

	cluster.Must(t, cluster.HTTPReady(prometheus.URL+"/-/ready")(t.Context()))
	if asked := troubled.whileBusy.Load(); asked > 1+int32(time.Since(started)/(2*time.Minute)) {
		t.Errorf("a Prometheus that said to wait two minutes got %d queries", asked)
	}
	peak := peakResident(t, farscale)
	if peak > peakMemory {
		t.Errorf("the peak of resident memory was %d MiB, want at most %d", peak/mi, peakMemory/mi)
	}
	t.Logf("peak of resident memory: %d MiB; heap and stacks: %d MiB before; slowest change: %s",
		peak/mi, before/mi, quiet.slowest.Round(time.Millisecond))
	cluster.Eventually(t, func() error {
		time.Sleep(time.Second) // Each look costs a collection.
		if after := liveMemory(t, farscale); after > before+spareMemory {
			return fmt.Errorf("heap and stacks take %d MiB, and took %d MiB before", after/mi, before/mi)
		}
		return nil
	})
	t.Logf("heap and stacks afterwards: %d MiB", liveMemory(t, farscale)/mi)
	for _, p := range quiet.probes {
		if err := p.judge(quiet.settled[p], false); err != nil {
			t.Error(err)
		}
	}
}

// quietTenant has a trigger on each kind of data that the greedy one uses.
type quietTenant struct {
	// keda is one connection, which KEDA shares between all namespaces.
	keda    pb.ExternalScalerClient
	probes  []*probe
	changes map[*probe]func(value int)
	// settled is the number of each probe's answers before its first right one.
	settled map[*probe]int
	slowest time.Duration
}

func newQuietTenant(t *testing.T, c *cluster.Cluster, prometheus *cluster.Prometheus, address string) *quietTenant {
	const namespace = "quiet"
	c.Apply(t, "", "{apiVersion: v1, kind: Namespace, metadata: {name: "+namespace+"}}")
	q := &quietTenant{keda: dial(t, address), changes: map[*probe]func(int){}, settled: map[*probe]int{}}
	add := func(name string, value float64, change func(value int), metadata ...string) {
		p := &probe{ref: trigger(namespace, name, metadata...), right: []float64{value}}
		if q.probes = append(q.probes, p); change != nil {
			q.changes[p] = change
			change(int(value))
		}
	}
	var jobs atomic.Int64
	add("queue", 1, func(value int) { jobs.Store(int64(value)) }, "source", "prometheus", "query", "sum(jobs)", "targetValue", "1")
	add("follower", 1, func(value int) { c.Apply(t, namespace, leader(value)) }, "source", "workload", "object", "deploy/leader", "measure", "replicas", "targetValue", "1")
	add("pods", 1, func(value int) { createReadyPod(t, c, namespace, fmt.Sprint("web-", value), "web") },
		"source", "workload", "podSelector", "app=web", "measure", "readyPods", "targetValue", "1")
	add("rule", 1, func(value int) {
		c.Apply(t, namespace, fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: rule}, data: {ladder: '{"nodesToReplicas": [[0, %d]]}'}}`, value))
	}, "source", "cluster", "configMap", "rule")
	createReadyPod(t, c, namespace, sampledPod, sampledPod)
	add("memory", 85*mi, nil, "source", "workload", "podSelector", "app="+sampledPod, "measure", "memory", "targetValue", "100Mi")
	c.AddNodes(t, cluster.Node{Name: "only"})

	// Traefik would give this Ingress's series the name of one of the greedy namespace's.
	const lookAlike = greedyNamespace + "-a"
	c.Apply(t, "", "{apiVersion: v1, kind: Namespace, metadata: {name: "+lookAlike+"}}")
	c.Apply(t, lookAlike, traefikIngress("web")+"\n---\n{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {clusterIP: None, ports: [{port: 80}]}}")
	q.probes = append(q.probes, &probe{ref: trigger(lookAlike, "route", "source", "traffic", "object", "Ingress/web", "targetValue", "1"), right: []float64{100}})
	prometheus.Serve(t, cluster.Target{}, func() string {
		// Samples at whole seconds make the rate exact.
		now := time.Now().Unix()
		return fmt.Sprintf("traefik_config_reloads_total 1 %[1]d000\ntraefik_service_requests_total{service=\"%[2]s-web-80@kubernetes\"} %[1]d00 %[1]d000", now, lookAlike)
	})
	prometheus.Serve(t, cluster.Target{Labels: map[string]string{"namespace": namespace}}, func() string { return fmt.Sprint("jobs ", jobs.Load()) })

	for _, p := range q.probes {
		inBackground(t, func(ctx context.Context) { p.run(ctx, []pb.ExternalScalerClient{q.keda}) })
		p.awaitValue(t, p.right[0])
		q.settled[p] = p.count()
	}
	return q
}

func (q *quietTenant) changeEverything(t *testing.T) {
	shows := map[*probe]func(){}
	for p, change := range q.changes {
		shows[p] = p.change(t, change)
	}
	changed := time.Now()
	for p, wait := range shows {
		wait()
		if q.slowest = max(q.slowest, time.Since(changed)); time.Since(changed) > freshWithin {
			t.Errorf("a change took %s to show in %s", time.Since(changed), p.ref.Name)
		}
	}
}

// trigger takes keys and values in turn.
func trigger(namespace, name string, metadata ...string) *pb.ScaledObjectRef {
	ref := &pb.ScaledObjectRef{Namespace: namespace, Name: name, ScalerMetadata: map[string]string{}}
	for i := 0; i < len(metadata); i += 2 {
		ref.ScalerMetadata[metadata[i]] = metadata[i+1]
	}
	return ref
}

// traefikIngress leads to a Service of its own name.
func traefikIngress(name string) string {
	return fmt.Sprintf(`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: %[1]s}, spec: {ingressClassName: traefik,
  rules: [{host: example.com, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: %[1]s, port: {number: 80}}}}]}}]}}`, name)
}

func newPod(name, app string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": app}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}
}

func createReadyPod(t *testing.T, c *cluster.Cluster, namespace, name, app string) {
	t.Helper()
	pods := c.Client.CoreV1().Pods(namespace)
	pod, err := pods.Create(t.Context(), newPod(name, app), metav1.CreateOptions{})
	cluster.Must(t, err)
	since := metav1.NewTime(time.Now().Add(-time.Hour))
	pod.Status.Phase, pod.Status.Conditions = corev1.PodRunning, []corev1.PodCondition{{Type: corev1.PodReady, Status: "True", LastTransitionTime: since}}
	_, err = pods.UpdateStatus(t.Context(), pod, metav1.UpdateOptions{})
	cluster.Must(t, err)
}

func peakResident(t *testing.T, farscale *cluster.Farscale) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", farscale.PID()))
	cluster.Must(t, err)
	return numberAfter(t, string(status), "VmHWM:") << 10
}

// liveMemory returns the bytes of farscale's heap and stacks, after a collection.
func liveMemory(t *testing.T, farscale *cluster.Farscale) int {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, farscale.HTTPURL+"/debug/pprof/heap?gc=1&debug=1", http.NoBody)
	cluster.Must(t, err)
	response, err := http.DefaultClient.Do(request)
	cluster.Must(t, err)
	defer func() { _ = response.Body.Close() }()
	page, err := io.ReadAll(response.Body)
	cluster.Must(t, err)
	return numberAfter(t, string(page), "# HeapAlloc =") + numberAfter(t, string(page), "# Stack =")
}

func numberAfter(t *testing.T, text, label string) (number int) {
	t.Helper()
	_, rest, _ := strings.Cut(text, label)
	_, err := fmt.Sscan(rest, &number)
	cluster.Must(t, err)
	return number
}
