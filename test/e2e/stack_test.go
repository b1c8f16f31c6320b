//go:build e2e

package e2e

// These tests check the stack itself, so that a fault in it is not taken for one of farscale's.

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	promapi "github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	corev1 "k8s.io/api/core/v1"
	custommetrics "k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/farscale/farscale/internal/fixture"
	"github.com/farscale/farscale/test/cluster"
)

func TestStackReportsTheUsageOfReadyPods(t *testing.T) {
	t.Parallel()
	cluster.Need(t, stack.MetricsServer)
	ns := stack.Namespace(t)
	stack.Apply(t, ns, plainDeployment("web", 2))
	stack.WaitReadyPods(t, ns, "app=web", 2)
	stack.SetUsage(t, ns, "app=web", cluster.Usage{Memory: "64Mi"})
	stack.ShareLoad(t, ns, "app=web", "600m")

	cluster.Eventually(t, func() error {
		var list metrics.PodMetricsList
		if err := readAggregated(t, "/apis/metrics.k8s.io/v1beta1/namespaces/"+ns+"/pods", &list); err != nil {
			return err
		}
		if len(list.Items) != 2 {
			return fmt.Errorf("metrics of %d pods, want 2", len(list.Items))
		}
		for _, pod := range list.Items {
			usage := pod.Containers[0].Usage
			if math.Abs(usage.Cpu().AsApproximateFloat64()-0.3) > 0.01 || usage.Memory().Value() != 64<<20 {
				return fmt.Errorf("%s uses %s and %s, want 300m and 64Mi", pod.Name, usage.Cpu(), usage.Memory())
			}
		}
		return nil
	})
}

func TestStackServesCustomMetrics(t *testing.T) {
	t.Parallel()
	server := cluster.Need(t, stack.CustomMetrics)
	ns := stack.Namespace(t)
	stack.Apply(t, ns, `{apiVersion: v1, kind: Pod, metadata: {name: one, labels: {app: web}}, spec: {containers: [{name: app, image: app}]}}`)
	server.Set(t,
		cluster.CustomMetric{Namespace: ns, Resource: "ingresses", Name: "absent", Metric: "requests", Labels: map[string]string{"code": "200"}, Value: "30k"},
		cluster.CustomMetric{Namespace: ns, Resource: "ingresses", Name: "absent", Metric: "requests", Labels: map[string]string{"code": "500"}, Value: "5k"},
		cluster.CustomMetric{Namespace: ns, Resource: "pods", Name: "one", Metric: "requests", Value: "7"},
	)

	reads := 0
	for _, version := range []string{"v1beta1", "v1beta2"} {
		for path, want := range map[string]int64{
			"ingresses.networking.k8s.io/absent/requests":                                35000,
			"ingresses.networking.k8s.io/absent/requests?metricLabelSelector=code%3D500": 5000,
			"pods/*/requests?labelSelector=app%3Dweb":                                    7,
		} {
			var list custommetrics.MetricValueList
			cluster.Must(t, readAggregated(t, "/apis/custom.metrics.k8s.io/"+version+"/namespaces/"+ns+"/"+path, &list))
			reads++
			if len(list.Items) != 1 || list.Items[0].Value.Value() != want {
				t.Errorf("%s %s = %v, want one value of %d", version, path, list.Items, want)
			}
		}
	}
	if got := server.Reads(t, ns, "requests"); got != reads {
		t.Errorf("the server counted %d reads, want %d", got, reads)
	}
}

func readAggregated[T any](t *testing.T, uri string, into *T) error {
	body, err := stack.Client.Discovery().RESTClient().Get().RequestURI(uri).DoRaw(t.Context())
	if err != nil {
		return fmt.Errorf("%s: %w: %s", uri, err, body)
	}
	return json.Unmarshal(body, into)
}

func TestStackGivesARolloutPods(t *testing.T) {
	t.Parallel()
	cluster.Need(t, stack.Rollouts)
	ns := stack.Namespace(t)
	stack.Apply(t, ns, plainRollout("web", 3))
	stack.WaitReadyPods(t, ns, "app=web", 3)
}

func TestStackScalesThroughKEDAAndTheHPA(t *testing.T) {
	t.Parallel()
	ns := stack.Namespace(t)
	// Only the HPA can take 2 replicas to 5, and only with a value from KEDA's adapter.
	stack.Apply(t, ns, plainDeployment("web", 2)+`---
{apiVersion: v1, kind: Pod, metadata: {name: counted, labels: {app: counted}}, spec: {containers: [{name: app, image: example.com/app}]}}
`+deploymentScaler("web", "minReplicaCount: 1", `{type: kubernetes-workload, metadata: {podSelector: app=counted, value: "0.2"},
  authenticationRef: {kind: ClusterTriggerAuthentication, name: farscale}}`))
	stack.WaitReplicas(t, ns, "deploy/web", 5)
	stack.WaitEvent(t, ns, "hpa/keda-hpa-web", "New size: 5")
}

func TestStackOperatorRevertsOutsideScaling(t *testing.T) {
	t.Parallel()
	operator := cluster.Need(t, stack.Operator)
	for kind, field := range map[string]string{"MyKind": "replicas", "BareKind": "replicas", "Cache": "size"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			ns := stack.Namespace(t)
			stack.Apply(t, ns, `{apiVersion: testcrds.group.test/v1alpha1, kind: `+kind+`, metadata: {name: one}, spec: {`+field+`: 1}}`)
			stack.WaitReadyPods(t, ns, "app=one", 1)
			stack.Patch(t, ns, kind+"/one", `spec: {`+field+`: 2}`)
			stack.WaitReadyPods(t, ns, "app=one", 2)

			stack.Patch(t, ns, "deployment/one", `spec: {replicas: 9}`, "scale")
			stack.WaitReplicas(t, ns, "deployment/one", 2)
			cluster.Eventually(t, func() error {
				if got := operator.Reverts(ns, "one"); got != 1 {
					return fmt.Errorf("%d reverts, want 1", got)
				}
				return nil
			})
		})
	}
}

func TestStackLeavesAFailedNodeFailed(t *testing.T) {
	t.Parallel()
	name := stack.Namespace(t)
	stack.AddNodes(t, cluster.Node{Name: name})
	stack.SetNodeState(t, name, fixture.Unreachable)
	cluster.Consistently(t, 2, func() error {
		if got := stack.Kubectl(t, "get", "node", name, "-o=jsonpath={.status.conditions[*].status}"); got != "Unknown" {
			return fmt.Errorf("the node's conditions are %q", got)
		}
		if got := stack.Kubectl(t, "get", "node", name, "-o=jsonpath={.spec.taints[*].key}"); !strings.Contains(got, corev1.TaintNodeUnreachable) {
			return fmt.Errorf("the node's taints are %q", got)
		}
		return nil
	})
}

func TestStackPrometheusScrapesATestsText(t *testing.T) {
	t.Parallel()
	prometheus := cluster.Need(t, stack.Prometheus)
	client, err := promapi.NewClient(promapi.Config{Address: prometheus.URL})
	cluster.Must(t, err)
	for label, honor := range map[string]bool{"namespace": true, "exported_namespace": false} {
		t.Run(label, func(t *testing.T) {
			t.Parallel()
			target := cluster.Target{Job: label, Labels: map[string]string{"namespace": "scraped"}, HonorLabels: honor}
			prometheus.Serve(t, target, func() string { return `stack_check{namespace="own"} 42` })
			query := fmt.Sprintf(`scalar(stack_check{job=%q, %s="own"})`, label, label)
			cluster.Eventually(t, func() error {
				value, _, _, err := promv1.NewAPI(client).Query(t.Context(), query, time.Time{})
				if err == nil && !strings.HasPrefix(value.String(), "scalar: 42 ") {
					return fmt.Errorf("%s = %s, want 42", query, value)
				}
				return err
			})
		})
	}
}
