package kube

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/farscale/farscale/scaler/internal/fields"
)

// Pod is what farscale keeps of a pod.
type Pod struct {
	Meta
	// Containers run for the pod's whole life: native sidecars too, but no
	// one-off init containers. Their amounts are requests.
	Containers []Container
	// Requests are the pod-level ones.
	Requests Amounts
	Finished bool
	Ready    bool
	// WasReady says that the pod is Ready, or has been.
	WasReady bool

	// These are Unix seconds, which take a third of the memory of a time.Time.
	started, readyChanged int64
}

// Started returns when the pod started.
func (p *Pod) Started() time.Time { return time.Unix(p.started, 0) }

// ReadyChanged returns when the pod last turned Ready or unready.
func (p *Pod) ReadyChanged() time.Time { return time.Unix(p.readyChanged, 0) }

// Pods opens the table of pods.
func (r Reader) Pods(ctx context.Context) (Table[*Pod], error) { return Open(ctx, r, Pods, podShape) }

// initialReadinessDelay is the HPA's: a pod that turned unready later than this
// after it started must have been Ready in between.
const initialReadinessDelay = 30

// savedContainers is what a snapshot keeps of a pod's spec, or of a pod template's.
const savedContainers = "containers.name containers.resources initContainers.name initContainers.resources initContainers.restartPolicy resources"

var podShape = Declare(Saved{
	Fields: slices.Concat(
		fields.Under("spec", savedContainers),
		fields.Under("status", "phase startTime conditions.type conditions.status conditions.lastTransitionTime")),
	Edit: SaveReadyCondition,
}, podOf, Pods.GroupKind)

func podOf(pod *corev1.Pod) *Pod {
	p := &Pod{
		Requests: amountsOf(nil, nil),
		Finished: pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed,
		started:  pod.CreationTimestamp.Unix(),
	}
	if pod.Status.StartTime != nil {
		p.started = pod.Status.StartTime.Unix()
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			p.Ready = condition.Status == corev1.ConditionTrue
			p.readyChanged = condition.LastTransitionTime.Unix()
			p.WasReady = p.Ready || p.readyChanged > p.started+initialReadinessDelay
		}
	}
	if pod.Spec.Resources != nil {
		p.Requests = amountsOf(pod.Spec.Resources.Requests, nil)
	}

	p.Containers = make([]Container, 0, len(pod.Spec.Containers))
	keep := func(c *corev1.Container) {
		// The API server copies a lone limit into the request; a hand-written snapshot has not.
		p.Containers = append(p.Containers, Container{Name: intern(c.Name), Amounts: amountsOf(c.Resources.Requests, c.Resources.Limits)})
	}
	for i := range pod.Spec.Containers {
		keep(&pod.Spec.Containers[i])
	}
	for i := range pod.Spec.InitContainers {
		if c := &pod.Spec.InitContainers[i]; c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			keep(c)
		}
	}
	return p
}
