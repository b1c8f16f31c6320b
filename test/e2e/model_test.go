//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	pb "github.com/kedacore/keda/v2/pkg/scalers/externalscaler"
	"google.golang.org/grpc"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farscale/farscale/internal/loopcases"
	"github.com/farscale/farscale/test/cluster"
)

// A Dummy has a count and no pods of its own, so the test decides what the HPA sees of it.
const (
	dummyCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: dummies.model.test}
spec:
  group: model.test
  scope: Namespaced
  names: {kind: Dummy, plural: dummies}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
    subresources:
      scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas, labelSelectorPath: .status.selector}
`
	dummyRef = "scaleTargetRef: {apiVersion: model.test/v1, kind: Dummy, name: it}"
)

var dummies = schema.GroupVersionResource{Group: "model.test", Version: "v1", Resource: "dummies"}

// TestModelCases plays to KEDA and the HPA the cases that the autoscaler package plays to its model.
func TestModelCases(t *testing.T) {
	t.Parallel()
	stack.Apply(t, "", dummyCRD)
	for _, c := range loopcases.All {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			ns := stack.Namespace(t)
			target := newDummy(t, ns, c)
			play := playToKEDA
			if c.PlainHPA != "" {
				play = playToHPA
			}
			start, reads := play(t, ns, c)

			want := []int32{c.Start}
			for _, phase := range c.Phases {
				start(phase)
				want = append(want, phase.Counts...)
				target.waitFor(t, want, phase.Endless)
				if phase.Endless {
					return
				}
				before := reads()
				cluster.Consistently(t, loopcases.Hold, func() error { return target.went(want) })
				_, paused := phase.Annotations["autoscaling.keda.sh/paused-replicas"]
				if phase.Brief || paused || want[len(want)-1] == 0 {
					continue
				}
				// On a busy machine, time alone does not show that the readings were seen.
				cluster.Eventually(t, func() error {
					if since := reads() - before; since < loopcases.Hold {
						return fmt.Errorf("the metric was read %d times since the counts were %v", since, want)
					}
					return nil
				})
				cluster.Must(t, target.went(want))
			}
		})
	}
}

// playToKEDA returns a function that starts a phase, and one that counts the readings.
func playToKEDA(t *testing.T, ns string, c loopcases.Case) (start func(loopcases.Phase), reads func() int) {
	scaler, address := &scriptedScaler{}, cluster.FreeAddress().String()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	cluster.Must(t, err)
	server := grpc.NewServer()
	pb.RegisterExternalScalerServer(server, scaler)
	go func() { _ = server.Serve(listener) }() // It ends with Stop.
	t.Cleanup(func() {
		stack.Delete(t, ns, "scaledobject/it")
		server.Stop()
	})

	return func(phase loopcases.Phase) {
		scaler.phase.Store(&phase)
		annotations, err := json.Marshal(phase.Annotations)
		cluster.Must(t, err)
		stack.Apply(t, ns, fmt.Sprintf("apiVersion: keda.sh/v1alpha1\nkind: ScaledObject\nmetadata: {name: it, annotations: %s}\nspec: {%s, %s}",
			annotations, dummyRef, c.ScaledObjectSpec(address)))
		cluster.Eventually(t, func() error {
			if scaler.reads.Load() == 0 {
				return errors.New("KEDA has not called the scaler")
			}
			return nil
		})
	}, func() int { return int(scaler.reads.Load()) }
}

// playToHPA is playToKEDA for a plain HPA, which reads the custom metrics API.
func playToHPA(t *testing.T, ns string, c loopcases.Case) (start func(loopcases.Phase), reads func() int) {
	server := cluster.Need(t, stack.CustomMetrics)
	return func(phase loopcases.Phase) {
		var samples []cluster.CustomMetric
		for i, pod := range c.Pods {
			if pod == loopcases.Ready {
				samples = append(samples, cluster.CustomMetric{Namespace: ns, Resource: "pods", Name: dummyPod(i), Metric: "load", Value: fmt.Sprint(phase.Readings[0].Value)})
			}
		}
		server.Set(t, samples...)
		stack.Apply(t, ns, fmt.Sprintf("apiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nmetadata: {name: it}\nspec: {%s, %s}", dummyRef, c.PlainHPA))
	}, func() int { return server.Reads(t, ns, "load") }
}

// scriptedScaler is an external scaler that answers with the readings of a phase.
type scriptedScaler struct {
	pb.UnimplementedExternalScalerServer
	phase atomic.Pointer[loopcases.Phase]
	reads atomic.Int64
}

func (s *scriptedScaler) reading(ref *pb.ScaledObjectRef) (loopcases.Reading, error) {
	index, err := strconv.Atoi(ref.GetScalerMetadata()["index"])
	r := s.phase.Load().Readings[index]
	if r.Failed {
		err = errors.New("the case fails this trigger")
	}
	return r, err
}

func (*scriptedScaler) GetMetricSpec(context.Context, *pb.ScaledObjectRef) (*pb.GetMetricSpecResponse, error) {
	return &pb.GetMetricSpecResponse{MetricSpecs: []*pb.MetricSpec{{MetricName: "load", TargetSizeFloat: loopcases.Target}}}, nil
}

func (s *scriptedScaler) GetMetrics(_ context.Context, request *pb.GetMetricsRequest) (*pb.GetMetricsResponse, error) {
	s.reads.Add(1)
	r, err := s.reading(request.GetScaledObjectRef())
	return &pb.GetMetricsResponse{MetricValues: []*pb.MetricValue{{MetricName: "load", MetricValueFloat: r.Value}}}, err
}

func (s *scriptedScaler) IsActive(_ context.Context, ref *pb.ScaledObjectRef) (*pb.IsActiveResponse, error) {
	r, err := s.reading(ref)
	return &pb.IsActiveResponse{Result: r.Active}, err
}

func (s *scriptedScaler) StreamIsActive(_ *pb.ScaledObjectRef, stream grpc.ServerStreamingServer[pb.IsActiveResponse]) error {
	for tick := time.Tick(time.Second); ; {
		select {
		case <-stream.Context().Done():
			return nil
		case <-tick:
			if err := stream.Send(&pb.IsActiveResponse{Result: s.phase.Load().Push}); err != nil {
				return err
			}
		}
	}
}

// dummy is the controller of a Dummy. It records every count, and has status.replicas follow.
type dummy struct {
	mu     sync.Mutex
	counts []int32
	// settled says that status.replicas has followed the last count.
	settled bool
	err     error
}

func dummyPod(i int) string { return "pod-" + strconv.Itoa(i) }

func newDummy(t *testing.T, ns string, c loopcases.Case) *dummy {
	running := 0
	for i, pod := range c.Pods {
		state, spec := "pending", "nodeSelector: {pool: none}"
		if pod != loopcases.Pending {
			state, spec = "running", ""
			running++
		}
		stack.Apply(t, ns, fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: it, state: %s}}, spec: {containers: [{name: app, image: app}], %s}}",
			dummyPod(i), state, spec))
	}
	stack.WaitReadyPods(t, ns, "state=running", running)
	stack.Apply(t, ns, fmt.Sprintf("{apiVersion: model.test/v1, kind: Dummy, metadata: {name: it}, spec: {replicas: %d}, status: {replicas: %d, selector: app=it}}",
		c.Start, c.Start+c.Surge))

	ctx, client, d := t.Context(), stack.Dynamic.Resource(dummies).Namespace(ns), &dummy{}
	watcher, err := client.Watch(ctx, metav1.ListOptions{})
	cluster.Must(t, err)
	go func() {
		defer watcher.Stop()
		for event := range watcher.ResultChan() {
			object, ok := event.Object.(*unstructured.Unstructured)
			if !ok {
				break
			}
			spec, _, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
			status, _, _ := unstructured.NestedInt64(object.Object, "status", "replicas")
			want := spec + int64(c.Surge)
			d.mu.Lock()
			d.counts, d.settled = slices.Compact(append(d.counts, int32(spec))), status == want
			if !d.settled && d.err == nil {
				_, d.err = client.Patch(ctx, "it", types.MergePatchType, fmt.Appendf(nil, `{"status": {"replicas": %d}}`, want), metav1.PatchOptions{})
			}
			d.mu.Unlock()
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		d.err = errors.New("the watch of the Dummy has ended")
	}()
	return d
}

// went returns an error unless the counts so far are exactly these.
func (d *dummy) went(want []int32) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !slices.Equal(d.counts, want) {
		return fmt.Errorf("the counts are %v, and the model's %v", d.counts, want)
	}
	return d.err
}

// waitFor waits for the counts, and fails at the first one that differs.
func (d *dummy) waitFor(t *testing.T, want []int32, endless bool) {
	t.Helper()
	var failure error
	cluster.Eventually(t, func() error {
		d.mu.Lock()
		defer d.mu.Unlock()
		differs, shared := fmt.Errorf("the counts are %v, and the model's %v", d.counts, want), min(len(d.counts), len(want))
		switch {
		case d.err != nil:
			failure = d.err
		case !slices.Equal(d.counts[:shared], want[:shared]):
			failure = differs
		case shared < len(want) || !d.settled && !endless:
			return differs
		}
		return nil
	})
	cluster.Must(t, failure)
}
