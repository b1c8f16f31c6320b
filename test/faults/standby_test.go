//go:build e2e

package faults

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	pb "github.com/kedacore/keda/v2/pkg/scalers/externalscaler"

	"github.com/farscale/farscale/internal/fixture"
	"github.com/farscale/farscale/test/cluster"
)

// With its backends silent, a replica can only answer from what it had loaded before its first call.
func TestAStandbyAnswersItsFirstCallFromMemory(t *testing.T) {
	const idle = 2 * time.Second
	namespace, prometheus := stack.Namespace(t), cluster.Need(t, stack.Prometheus)
	prometheus.Serve(t, cluster.Target{Labels: map[string]string{"namespace": namespace}}, func() string { return "jobs 25" })
	toAPIServer, kubeconfig := throughProxy(t, stack.Kubeconfig)
	toPrometheus := cluster.NewProxy(t, strings.TrimPrefix(prometheus.URL, "http://"))
	standby := stack.NewFarscale(t, cluster.FarscaleOptions{
		Config:     fmt.Sprintf("prometheus: [{name: main, url: 'http://%s'}]\nfreshness: {idle: %s, prometheus: {refresh: 1s}}", toPrometheus.Address(), idle),
		Kubeconfig: kubeconfig, Args: []string{"--warm-up=1m"},
	})

	inUse := stack.NewFarscale(t, cluster.FarscaleOptions{Config: stack.FarscaleConfig()})

	// These come after the standby has started.
	stack.Apply(t, namespace, leader(25))
	triggers := map[string]map[string]string{
		"follower": {"source": "workload", "object": "deploy/leader", "measure": "replicas"},
		"queue":    {"source": "prometheus", "query": "sum(jobs)"},
	}
	for name, metadata := range triggers {
		metadata["scalerAddress"], metadata["targetValue"] = inUse.Address(), "10"
		stack.Apply(t, namespace, fixture.Deployment{Name: name, Replicas: 1}.String()+scaledObject(name, asJSON(t, metadata)))
		stack.WaitReplicas(t, namespace, "deployment/"+name, wanted)
	}
	isLoaded := func() error {
		page, err := standby.Metrics(t.Context())
		if err == nil && (!strings.Contains(page, `farscale_watch_up{resource="deployments.apps"} 1`) || !strings.Contains(page, `farscale_backend_reads{backend="prometheus"}`)) {
			return errors.New("it lacks the watch or the read")
		}
		return err
	}
	cluster.Eventually(t, isLoaded)
	cluster.Consistently(t, int(3*idle/cluster.HPASync), isLoaded)

	toAPIServer.Silence()
	toPrometheus.Silence()
	client := dial(t, standby.Address())
	for name, metadata := range triggers {
		answer, err := client.GetMetrics(t.Context(), &pb.GetMetricsRequest{ScaledObjectRef: &pb.ScaledObjectRef{Namespace: namespace, Name: name, ScalerMetadata: metadata}})
		if err != nil || answer.GetMetricValues()[0].GetMetricValue() != 25 {
			t.Errorf("%s: got %v and %v, want 25", name, answer, err)
		}
	}
}
