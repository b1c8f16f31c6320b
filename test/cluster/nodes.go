package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/farscale/farscale/internal/fixture"
)

// Node describes a node to add.
type Node struct {
	Name string
	// Cores defaults to 2. Each comes with 4Gi of memory.
	Cores    int
	Labels   map[string]string
	Cordoned bool
}

// WorkloadNode is large enough for every test's pods, which prefer it to any other.
func WorkloadNode() Node {
	return Node{Name: "workloads", Cores: 1000, Labels: map[string]string{"pool": "workloads"}}
}

// AddNodes adds Ready nodes until the test ends. Nodes are shared by all tests:
// name and label them after the test's namespace, and select them by that label.
func (c *Cluster) AddNodes(t testing.TB, nodes ...Node) {
	t.Helper()
	for _, node := range nodes {
		Must(t, c.CreateNode(t.Context(), node))
		cleanUp(t, func(ctx context.Context) error {
			return c.Client.CoreV1().Nodes().Delete(ctx, node.Name, metav1.DeleteOptions{})
		})
	}
}

// CreateNode adds a node that is Ready from its first moment, with or without kwok.
func (c *Cluster) CreateNode(ctx context.Context, node Node) error {
	cores := cmp.Or(node.Cores, 2)
	labels := map[string]string{corev1.LabelHostname: node.Name, corev1.LabelOSStable: "linux"}
	maps.Copy(labels, node.Labels)
	created, err := decodeNode(fixture.Node{Name: node.Name, Labels: labels, CPU: fmt.Sprint(cores), Memory: fmt.Sprint(4*cores, "Gi"), Cordoned: node.Cordoned})
	if err != nil {
		return err
	}
	// All nodes share kwok's port, so metrics-server tells them apart by path.
	created.Annotations = map[string]string{"metrics.k8s.io/resource-metrics-path": "/metrics/nodes/" + node.Name + "/metrics/resource"}
	status := &created.Status
	status.Capacity[corev1.ResourcePods] = *resource.NewQuantity(int64(110*cores), resource.DecimalSI)
	status.Allocatable = status.Capacity
	status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
	status.DaemonEndpoints.KubeletEndpoint.Port = int32(c.kubelet)
	status.Conditions[0].LastHeartbeatTime, status.Conditions[0].LastTransitionTime = metav1.Now(), metav1.Now()
	_, err = c.Client.CoreV1().Nodes().Create(ctx, created, metav1.CreateOptions{})
	return err
}

// SetNodeState sets a node's Ready condition, and replaces its taints with those of
// that state. It does the work of the node lifecycle controller, which is off.
func (c *Cluster) SetNodeState(t testing.TB, name string, state fixture.NodeState) {
	t.Helper()
	present, err := c.Client.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{})
	Must(t, err)
	wanted, err := decodeNode(fixture.Node{State: state, Cordoned: present.Spec.Unschedulable})
	Must(t, err)
	taints, err := json.Marshal(wanted.Spec.Taints)
	Must(t, err)
	c.Patch(t, "", "node/"+name, fmt.Sprintf(`status: {conditions: [{type: Ready, status: %q}]}`, state), "status")
	c.Patch(t, "", "node/"+name, fmt.Sprintf(`spec: {taints: %s}`, taints))
}

func decodeNode(manifest fixture.Node) (*corev1.Node, error) {
	node := &corev1.Node{}
	return node, yaml.Unmarshal([]byte(manifest.String()), node)
}
