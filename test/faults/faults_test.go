//go:build e2e

package faults

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	pb "github.com/kedacore/keda/v2/pkg/scalers/externalscaler"
	"google.golang.org/grpc/codes"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farscale/farscale/test/cluster"
)

func TestFaults(t *testing.T) {
	s := newScene(t)
	s.run(t, "backends", s.probes, []*probe{s.memory, s.queue, s.widget, s.rule}, s.breakBackends)
	onAPIServer := []*probe{s.nodes, s.rule, s.follower, s.widget, s.memory}
	s.run(t, "watch expired", s.probes, nil, s.expireWatch)
	s.run(t, "API server silent", s.probes, onAPIServer, s.silenceAPIServer)
	s.run(t, "API server restarted", s.probes, onAPIServer, s.restartAPIServer)
	s.run(t, "replica killed", s.probes, s.probes, s.killReplica)
	if kedaErrors(t) == 0 {
		// The next fault trusts KEDA's count of errors only once it has seen that count rise.
		s.run(t, "replicas rolled, preparation", s.probes, []*probe{s.rule}, s.withdrawRule)
	}
	s.run(t, "replicas rolled", s.probes, nil, s.rollReplicas)
	t.Run("a true zero", s.endLoad)
}

// endLoad shows that the counts held because of the errors, and not because nothing was scaling.
func (s *scene) endLoad(t *testing.T) {
	s.restore(t, []*probe{s.queue})
	s.jobs.Store(0)
	stack.WaitReplicas(t, s.namespace, "deployment/queue", 0)

	// On a healthy Prometheus, no series reads as 0 too, with no error on the way.
	s.jobs.Store(1)
	s.queue.awaitValue(t, 1)
	from := s.queue.count()
	s.jobs.Store(-1)
	s.queue.awaitValue(t, 0)
	for _, got := range s.queue.since(from) {
		cluster.Must(t, got.err)
	}
}

// breakBackends breaks all backends at once. Each has one probe, and its own faults take turns.
func (s *scene) breakBackends(t *trial) {
	type fault struct {
		name string
		try  func(*trial)
	}
	inTurn := func(backend string, probes []*probe, faults ...fault) {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			for _, f := range faults {
				s.run(t, f.name, probes, probes, f.try)
			}
		})
	}
	inTurn("metrics-server", []*probe{s.memory},
		fault{"in part", s.hideNodeFromMetricsServer}, fault{"stopped", s.stopMetricsServer}, fault{"hung", s.hangMetricsServer})
	inTurn("Prometheus", []*probe{s.queue},
		fault{"stopped", s.stopPrometheus}, fault{"hung", s.hangPrometheus}, fault{"in part", s.answerInPart},
		fault{"restarted with its data", s.restartPrometheus}, fault{"restarted empty", s.restartPrometheusEmpty})
	inTurn("CRD", []*probe{s.widget}, fault{"reinstalled", s.reinstallCRD})
	inTurn("late CRD", nil, fault{"installed", s.installCRDLate})
	inTurn("RBAC", []*probe{s.rule}, fault{"withdrawn", s.withdrawRule})
}

func (s *scene) hideNodeFromMetricsServer(t *trial) {
	const path = "metrics.k8s.io/resource-metrics-path"
	scrapeAt := func(t testing.TB, where string) {
		stack.Patch(t, "", "node/counted-0", fmt.Sprintf("metadata: {annotations: {%s: %s}}", path, where))
	}
	node, err := stack.Get(t.Context(), "", "node/counted-0")
	cluster.Must(t, err)
	t.mendWith(func(t testing.TB) { scrapeAt(t, node.GetAnnotations()[path]) })
	scrapeAt(t, "/nothing")
	s.memory.awaitValue(t, oneSilent)
	t.hold()
}

func (s *scene) stopMetricsServer(t *trial) {
	mend := t.mendByStarting(s.metricsServer)
	s.metricsServer.Kill()
	s.metricsServerOutage(t, mend)
}

func (s *scene) hangMetricsServer(t *trial) {
	t.Cleanup(s.metricsServer.Resume)
	s.metricsServer.Pause()
	s.metricsServerOutage(t, s.metricsServer.Resume)
}

func (s *scene) metricsServerOutage(t *trial, mend func()) {
	t.Helper()
	s.memory.awaitFault(t, codes.Unavailable, "metrics-server")
	t.hold()
	mend()
	// Recovery is a measured value, and not one that only holds the count.
	s.memory.awaitValue(t, allSampled)
}

func (s *scene) prometheusOutage(t *trial, phrase string, mend func()) {
	t.Helper()
	s.queue.awaitFault(t, codes.Unavailable, phrase)
	shows := s.queue.change(t, func(value int) { s.jobs.Store(int64(value)) })
	t.hold()
	mend()
	shows()
}

func (s *scene) stopPrometheus(t *trial) {
	mend := t.mendByStarting(s.prometheus.Process)
	cluster.Must(t, s.prometheus.Stop())
	s.prometheusOutage(t, "cannot reach Prometheus", mend)
}

func (s *scene) hangPrometheus(t *trial) {
	t.Cleanup(s.prometheus.Resume)
	s.prometheus.Pause()
	s.prometheusOutage(t, "did not answer", s.prometheus.Resume)
}

func (s *scene) answerInPart(t *trial) {
	// This is Thanos's answer without the store that has the series.
	partial := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"status": "success", "data": {"resultType": "vector", "result": []}, "warnings": ["no StoreAPIs matched"]}`)
	}))
	t.Cleanup(partial.Close)
	switchTo := func(url string) {
		s.toPrometheus.Route(strings.TrimPrefix(url, "http://"))
		s.toPrometheus.Cut()
	}
	mend := t.mendWith(func(testing.TB) { switchTo(s.prometheus.URL) })
	switchTo(partial.URL)
	s.prometheusOutage(t, "partial answer", mend)
}

// restartPrometheus fails the last scrape before the restart, as a shutdown does to
// one that is under way. That marks the series stale until a scrape succeeds.
func (s *scene) restartPrometheus(t *trial) {
	start := t.mendByStarting(s.prometheus.Process)
	t.Cleanup(s.exporter.Resume)
	s.exporter.FailAfter(0)
	s.exporter.WaitForFailure(t)
	cluster.Must(t, s.prometheus.Stop())
	start()
	s.prometheusOutage(t, "lacks recent scrapes", s.exporter.Resume)
}

func (s *scene) restartPrometheusEmpty(t *trial) {
	start := t.mendByStarting(s.prometheus.Process)
	t.Cleanup(s.exporter.Resume)
	cluster.Must(t, s.prometheus.Stop())
	cluster.Must(t, s.prometheus.DeleteData())
	s.exporter.FailAfter(0)
	start()
	s.prometheusOutage(t, "no recent successful scrape", s.exporter.Resume)
}

func (s *scene) setWidget(t testing.TB) (shows func()) {
	t.Helper()
	return s.widget.change(t, func(value int) { stack.Apply(t, s.namespace, resource("Widget", "v1", value)) })
}

func (s *scene) reinstallCRD(t *trial) {
	mend := t.mendWith(func(t testing.TB) {
		stack.Apply(t, "", definition("Widget", "v1"))
		s.setWidget(t)()
	})
	stack.Delete(t, "", "crd/widgets.faults.test")
	s.widget.awaitFault(t, codes.NotFound, "install its CRD")
	t.hold()
	mend()
}

// installCRDLate also takes the kind to another version, which no event announces.
func (s *scene) installCRDLate(t *trial) {
	t.mendWith(func(t testing.TB) { stack.Kubectl(t, "delete", "--ignore-not-found", "crd/gadgets.faults.test") })
	client := dial(t, s.service.Address())
	ref := &pb.ScaledObjectRef{Namespace: s.namespace, Name: "late", ScalerMetadata: map[string]string{
		"source": "workload", "object": "gadget/one", "measure": "replicas", "targetValue": "1",
	}}
	stream, err := client.StreamIsActive(t.Context(), ref)
	cluster.Must(t, err)
	pushed := make(chan error, 2)
	go func() {
		for range cap(pushed) {
			_, err := stream.Recv()
			pushed <- err
		}
	}()

	for _, version := range []string{"v1", "v2"} {
		cluster.Eventually(t, func() error {
			if _, err := client.IsActive(t.Context(), ref); err == nil || !strings.Contains(err.Error(), "install its CRD") {
				return fmt.Errorf("with no CRD, got %w", err)
			}
			return nil
		})
		// Through kubectl, since Apply would remember the kind's first version.
		file := filepath.Join(t.TempDir(), "gadget.yaml")
		for _, manifest := range []string{definition("Gadget", version), resource("Gadget", version, 1)} {
			cluster.Must(t, os.WriteFile(file, []byte(manifest), 0o600))
			cluster.Eventually(t, func() error {
				kubectl, err := stack.Command(t.Context(), "kubectl", "apply", "--validate=false", "-n", s.namespace, "-f", file)
				cluster.Must(t, err)
				return kubectl.Run()
			})
		}
		select {
		case err := <-pushed:
			cluster.Must(t, err)
		case <-time.After(cluster.Patience + time.Minute):
			t.Fatalf("no push for the kind at %s", version)
		}
		stack.Delete(t, "", "crd/gadgets.faults.test")
	}
}

func (s *scene) withdrawRule(t *trial) {
	const rule = `{apiGroups: [""], resources: ["configmaps"], verbs: [get, list, watch]}`
	mend := t.mendWith(func(t testing.TB) { stack.Apply(t, "", rights(s.namespace, "configmaps")) })
	stack.Apply(t, "", rights(s.namespace))
	s.rule.awaitFault(t, codes.PermissionDenied, rule)
	stack.WaitEvent(t, s.namespace, "scaledobject/rule", rule)
	t.hold()
	mend()
	s.rule.awaitValue(t, wanted)
}

// expireWatch has the API server rebuild a kind's cache while farscale is away, so
// that the change which farscale missed is no longer among the events.
func (s *scene) expireWatch(t *trial) {
	const widgets = "/apis/faults.test/v1/widgets"
	// Each replica has to be watching, wherever earlier faults have left the connections.
	for _, replica := range s.replicas {
		_, err := dial(t, replica.Address()).IsActive(t.Context(), s.widget.ref)
		cluster.Must(t, err)
	}

	t.Cleanup(s.toAPIServer.Resume)
	s.toAPIServer.Silence()
	// No replica can have seen a later version.
	var list metav1.List
	cluster.Must(t, json.Unmarshal([]byte(stack.Kubectl(t, "get", "--raw", widgets)), &list))
	shows := s.setWidget(t)
	stack.Patch(t, "", "crd/widgets.faults.test", "spec: {names: {categories: [rebuilt]}}")
	stack.Kubectl(t, "get", "--raw", widgets)
	s.toAPIServer.Cut()
	s.toAPIServer.Resume()
	shows()
	for _, replica := range s.replicas {
		client := dial(t, replica.Address())
		cluster.Eventually(t, func() error {
			got := s.widget.evaluate(t.Context(), client)
			return errors.Join(got.err, got.wrong)
		})
	}
	// The server is asked, since a replica logs only the first of its failures, which may be the lost connection.
	if events := stack.Kubectl(t, "get", "--raw", widgets+"?watch=true&timeoutSeconds=1&resourceVersion="+list.ResourceVersion); !strings.Contains(events, "too old resource version") {
		t.Errorf("the replicas' watches did not expire: %s", events)
	}
}

func (s *scene) setLeader(t testing.TB) (shows func()) {
	t.Helper()
	return s.follower.change(t, func(value int) { stack.Apply(t, s.namespace, leader(value)) })
}

func (s *scene) silenceAPIServer(t *trial) {
	t.Cleanup(s.toAPIServer.Resume)
	s.toAPIServer.Silence()
	shows := s.setLeader(t)
	for _, p := range []*probe{s.nodes, s.rule, s.follower, s.widget, s.memory} {
		p.awaitFault(t, codes.Unavailable, "API server")
	}
	t.hold()
	s.toAPIServer.Resume()
	shows()
}

func (s *scene) restartAPIServer(t *trial) {
	start := t.mendByStarting(stack.APIServer)
	stack.APIServer.Kill()
	start()
	s.setLeader(t)()
	s.setWidget(t)()
}

func (s *scene) killReplica(t *trial) {
	t.mendByStarting(s.replicas[0].Process)
	s.replicas[0].Kill()
	s.setLeader(t)()
	t.awaitRecovery()
	t.hold()
}

func (s *scene) rollReplicas(t *trial) {
	var before float64
	cluster.Eventually(t, func() error {
		before = kedaErrors(t)
		if t.hold(); kedaErrors(t) != before {
			return errors.New("KEDA's evaluations still fail")
		}
		return nil
	})
	if before == 0 {
		t.Fatal("KEDA has counted none of the earlier faults")
	}

	// All connections are on the survivor, and so move at each step.
	for _, replica := range slices.Backward(s.replicas) {
		start := t.mendByStarting(replica.Process)
		cluster.Must(t, replica.Stop())
		start()
		s.routeToReady(t.Context())
	}
	if t.hold(); kedaErrors(t) != before {
		t.Errorf("%v of KEDA's evaluations failed", kedaErrors(t)-before)
	}
}

// kedaErrors reads the count by ScaledObject, since KEDA resets the one by scaler when it reconciles.
func kedaErrors(t testing.TB) (sum float64) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, cluster.Need(t, stack.KEDA).MetricsURL, nil)
	cluster.Must(t, err)
	response, err := http.DefaultClient.Do(request)
	cluster.Must(t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	cluster.Must(t, err)
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); strings.HasPrefix(line, "keda_scaled_object_errors_total{") {
			count, err := strconv.ParseFloat(fields[len(fields)-1], 64)
			cluster.Must(t, err)
			sum += count
		}
	}
	return sum
}
