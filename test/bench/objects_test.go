//go:build bench

package bench

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/farscale/farscale/internal/fixture"
	"github.com/farscale/farscale/test/cluster"
)

// each runs do for from <= i < to, several at a time.
func each(b *testing.B, from, to int, do func(i int) error) {
	b.Helper()
	group, ctx := errgroup.WithContext(b.Context())
	group.SetLimit(16)
	for i := from; i < to && ctx.Err() == nil; i++ {
		group.Go(func() error { return do(i) })
	}
	cluster.Must(b, group.Wait())
}

func protobufClient(c *cluster.Cluster) kubernetes.Interface {
	config := rest.CopyConfig(c.Config)
	config.ContentType = runtime.ContentTypeProtobuf
	return kubernetes.NewForConfigOrDie(config)
}

func addNamespace(b *testing.B, c *cluster.Cluster, name string) {
	b.Helper()
	c.Apply(b, "", "{apiVersion: v1, kind: Namespace, metadata: {name: "+name+"}}")
}

// addNodes adds nodes of 8 cores, with a cloud's labels and a kubelet's list of images.
func addNodes(b *testing.B, c *cluster.Cluster, from, to int) {
	b.Helper()
	size := corev1.ResourceList{
		"cpu": resource.MustParse("7910m"), "memory": resource.MustParse("30Gi"), "pods": resource.MustParse("110"),
		"ephemeral-storage": resource.MustParse("90Gi"), "hugepages-1Gi": {}, "hugepages-2Mi": {},
	}
	status := corev1.NodeStatus{Capacity: size, Allocatable: size}
	for condition, state := range map[corev1.NodeConditionType]corev1.ConditionStatus{
		"Ready": "True", "MemoryPressure": "False", "DiskPressure": "False", "PIDPressure": "False",
	} {
		status.Conditions = append(status.Conditions, corev1.NodeCondition{
			Type: condition, Status: state, LastHeartbeatTime: metav1.Now(), Reason: "Kubelet" + string(condition), Message: "kubelet is posting its status",
		})
	}
	for i := range 20 {
		image := fmt.Sprintf("images.example.com/team/service-%d", i)
		status.Images = append(status.Images, corev1.ContainerImage{Names: []string{fmt.Sprintf("%s@sha256:%064d", image, i), image + ":v1.2.3"}, SizeBytes: 1e8})
	}
	client := protobufClient(c)
	each(b, from, to, func(i int) error {
		name := fmt.Sprintf("node-%d.compute.example.com", i)
		_, err := client.CoreV1().Nodes().Create(b.Context(), &corev1.Node{Status: status, ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64", corev1.LabelInstanceTypeStable: "standard-8",
			corev1.LabelTopologyRegion: "region", corev1.LabelTopologyZone: fmt.Sprint("zone-", i%3), "pool": fmt.Sprint("pool-", i%10),
		}}}, metav1.CreateOptions{})
		return err
	})
}

func appName(i int) string { return fmt.Sprint("app-", i) }

func podName(app, pod int) string { return fmt.Sprintf("%s-5d59d67564-%05d", appName(app), pod) }

// addWorkloads does the controllers' work: for each i, a Deployment, a ReplicaSet
// and its pods of two containers. The first ready pods of each are marked Ready.
func addWorkloads(b *testing.B, c *cluster.Cluster, from, to, pods, ready int, namespaceOf func(int) string) {
	b.Helper()
	client, ctx, create := protobufClient(c), b.Context(), metav1.CreateOptions{}
	requests := corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("100m"), "memory": resource.MustParse("100Mi")}}
	ownedBy := func(owner metav1.Object, kind string) []metav1.OwnerReference {
		return []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(kind))}
	}
	each(b, from, to, func(i int) error {
		ns, labels := namespaceOf(i), map[string]string{"app": appName(i), "pod-template-hash": "5d59d67564"}
		selector := &metav1.LabelSelector{MatchLabels: labels}
		template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{
			{Name: "app", Image: "images.example.com/team/app:v1.2.3", Resources: requests},
			{Name: "sidecar", Image: "images.example.com/team/sidecar:v1.2.3", Resources: requests},
		}}}
		deployment, err := client.AppsV1().Deployments(ns).Create(ctx, &appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Name: appName(i)},
			Spec:       appsv1.DeploymentSpec{Replicas: new(int32(pods)), Selector: selector, Template: template},
		}, create)
		if err != nil {
			return err
		}
		set, err := client.AppsV1().ReplicaSets(ns).Create(ctx, &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Name: appName(i) + "-5d59d67564", Labels: labels, OwnerReferences: ownedBy(deployment, "Deployment")},
			Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32(pods)), Selector: selector, Template: template},
		}, create)
		for j := 0; j < pods && err == nil; j++ {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: podName(i, j), Labels: labels, OwnerReferences: ownedBy(set, "ReplicaSet")}, Spec: template.Spec}
			if pod, err = client.CoreV1().Pods(ns).Create(ctx, pod, create); err == nil && j < ready {
				since := metav1.NewTime(time.Now().Add(-time.Hour))
				pod.Status.Phase, pod.Status.Conditions = corev1.PodRunning, []corev1.PodCondition{{Type: corev1.PodReady, Status: "True", LastTransitionTime: since}}
				_, err = client.CoreV1().Pods(ns).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
			}
		}
		return err
	})
}

func deployment(name string, replicas int) string {
	return fixture.Deployment{Name: name, Replicas: replicas}.String()
}

func ingress(name string) string {
	return fmt.Sprintf(`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: %s}, spec: {rules: [{host: %[1]s.example.com,
		http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: %[1]s, port: {number: 80}}}}]}}]}}`+"\n", name)
}

const nginxIsUp = `nginx_ingress_controller_config_last_reload_successful{controller_class="k8s.io/ingress-nginx"} 1` + "\n"

func nginxRequests(namespace, ingress string, count float64) string {
	return fmt.Sprintf("nginx_ingress_controller_requests{namespace=%q,ingress=%q,service=%[2]q,status=\"200\"} %.0f\n", namespace, ingress, count)
}

// scaledObject has one trigger, and scales the Deployment of its name. spec is more YAML fields.
func scaledObject(name, spec, triggerType, metadata string) string {
	return fixture.ScaledObject{Name: name, Spec: spec, Triggers: []string{fmt.Sprintf("{type: %s, metadata: {%s}}", triggerType, metadata)}}.String()
}
