//go:build e2e

package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	pb "github.com/kedacore/keda/v2/pkg/scalers/externalscaler"
	"sigs.k8s.io/yaml"

	"github.com/farscale/farscale/internal/fixture"
	"github.com/farscale/farscale/test/cluster"
)

const (
	// wanted is what every probe scales its Deployment to.
	wanted = 3
	mi     = 1 << 20
	// Three pods use 85Mi of a target of 100Mi. One without a sample counts as the target.
	allSampled, oneSilent, twoSilent, allSilent = 255 * mi, 270 * mi, 285 * mi, 300 * mi
)

// The bounds are short, so that each fault soon outlasts them.
const sceneConfig = `
prometheus: [{name: main, url: "http://%s", scrapeInterval: 4s}]
freshness:
  watch: 12s
  metrics: {refresh: 1s, maxAge: 20s}
  prometheus: {refresh: 1s, maxAge: 8s}
  failure: 1s
  backendTimeout: 5s
  firstRead: 10s
`

// scene is two farscale replicas behind a Service, with their backends behind
// proxies, and a Deployment for each probe that any wrong number would shrink.
type scene struct {
	namespace string
	replicas  []*cluster.Farscale

	service, toAPIServer, toPrometheus *cluster.Proxy
	prometheus                         *cluster.Prometheus
	metricsServer                      *cluster.Process
	exporter                           *cluster.Exporter
	// jobs is the exporter's gauge. While it is negative, there is no series.
	jobs atomic.Int64

	nodes, rule, follower, memory, queue, widget *probe
	probes                                       []*probe
}

func newScene(t *testing.T) *scene {
	t.Helper()
	s := &scene{namespace: stack.Namespace(t)}
	s.metricsServer = cluster.Need(t, stack.MetricsServer)
	s.prometheus = cluster.Need(t, stack.Prometheus)
	for i := range wanted {
		stack.AddNodes(t, cluster.Node{Name: fmt.Sprint("counted-", i), Labels: map[string]string{"pool": "counted"}})
	}
	stack.Apply(t, s.namespace, spreadDeployment+definition("Widget", "v1")+rights(s.namespace, "configmaps")+ruleMap+leader(25))
	stack.Apply(t, s.namespace, resource("Widget", "v1", 25))
	s.jobs.Store(25)
	s.exporter = s.prometheus.Export(t, cluster.Target{Labels: map[string]string{"namespace": s.namespace}}, func() string {
		if jobs := s.jobs.Load(); jobs >= 0 {
			return fmt.Sprint("jobs ", jobs)
		}
		return ""
	})
	s.startFarscale(t)

	// With a target of 10, a value can change a little while the count does not.
	s.nodes = s.add(t, "nodes", "source: cluster, measure: nodes, nodeSelector: pool=counted, targetValue: '1'", wanted)
	s.rule = s.add(t, "rule", "source: cluster, configMap: rule", wanted)
	s.follower = s.add(t, "follower", "source: workload, object: deploy/leader, measure: replicas, targetValue: '10'", 25)
	s.widget = s.add(t, "widget", "source: workload, object: widget/one, measure: replicas, targetValue: '10'", 25)
	s.queue = s.add(t, "queue", "source: prometheus, query: sum(jobs), onMissing: zero, targetValue: '10'", 25)
	s.memory = s.add(t, "memory", "source: workload, measure: memory, targetValue: 100Mi", allSampled, oneSilent, twoSilent, allSilent)
	s.probes = []*probe{s.nodes, s.rule, s.follower, s.widget, s.queue, s.memory}

	for _, p := range s.probes {
		stack.WaitReplicas(t, s.namespace, p.deployment(), wanted)
	}
	return s
}

func (s *scene) startFarscale(t *testing.T) {
	t.Helper()
	s.toPrometheus = cluster.NewProxy(t, strings.TrimPrefix(s.prometheus.URL, "http://"))
	s.service = cluster.NewProxy(t)
	kubeconfig, err := stack.ServiceAccountKubeconfig(t.Context(), s.namespace, "farscale")
	cluster.Must(t, err)
	s.toAPIServer, kubeconfig = throughProxy(t, kubeconfig)
	for range 2 {
		s.replicas = append(s.replicas, stack.NewFarscale(t, cluster.FarscaleOptions{
			Config: fmt.Sprintf(sceneConfig, s.toPrometheus.Address()), Kubeconfig: kubeconfig, Args: []string{"--warm-up=1m", "--drain=2s"},
		}))
	}
	s.routeToReady(t.Context())
	inBackground(t, func(ctx context.Context) {
		for ctx.Err() == nil {
			s.routeToReady(ctx)
			time.Sleep(100 * time.Millisecond)
		}
	})
}

// throughProxy returns a proxy to the API server, and a copy of a kubeconfig that goes through it.
func throughProxy(t *testing.T, kubeconfig string) (*cluster.Proxy, string) {
	t.Helper()
	apiServer := strings.TrimPrefix(stack.Config.Host, "https://")
	proxy, copied := cluster.NewProxy(t, apiServer), filepath.Join(t.TempDir(), "kubeconfig")
	text, err := os.ReadFile(kubeconfig)
	cluster.Must(t, err)
	cluster.Must(t, os.WriteFile(copied, []byte(strings.ReplaceAll(string(text), apiServer, proxy.Address())), 0o600))
	return proxy, copied
}

func asJSON(t *testing.T, metadata map[string]string) string {
	t.Helper()
	encoded, err := json.Marshal(metadata)
	cluster.Must(t, err)
	return string(encoded)
}

// routeToReady does the work of the kubelet's probe and the endpoints controller.
func (s *scene) routeToReady(ctx context.Context) {
	var ready []string
	for _, replica := range s.replicas {
		if cluster.HTTPReady(replica.HTTPURL+"/readyz")(ctx) == nil {
			ready = append(ready, replica.Address())
		}
	}
	s.service.Route(ready...)
}

func inBackground(t *testing.T, work func(context.Context)) {
	var running sync.WaitGroup
	running.Go(func() { work(t.Context()) })
	t.Cleanup(running.Wait)
}

// add makes a trigger, for KEDA and for a probe. Its Deployment starts at one
// replica, unless it exists.
func (s *scene) add(t *testing.T, name, keys string, right ...float64) *probe {
	t.Helper()
	metadata := map[string]string{"scalerAddress": s.service.Address()}
	cluster.Must(t, yaml.Unmarshal([]byte("{"+keys+"}"), &metadata))
	if _, err := stack.Get(t.Context(), s.namespace, "deployment/"+name); err != nil {
		stack.Apply(t, s.namespace, fixture.Deployment{Name: name, Replicas: 1}.String())
	}
	stack.Apply(t, s.namespace, scaledObject(name, asJSON(t, metadata)))

	p := &probe{ref: &pb.ScaledObjectRef{Namespace: s.namespace, Name: name, ScalerMetadata: metadata}, right: right}
	var clients []pb.ExternalScalerClient
	for range connections {
		client := dial(t, s.service.Address())
		// A call connects now. If all probes connected at once, one might reach only one replica.
		_, err := client.GetMetricSpec(t.Context(), p.ref)
		cluster.Must(t, err)
		clients = append(clients, client)
	}
	inBackground(t, func(ctx context.Context) { p.run(ctx, clients) })
	return p
}
