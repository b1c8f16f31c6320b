package kube

import (
	"context"

	"k8s.io/client-go/discovery"

	"github.com/farscale/farscale/scaler/internal/keda"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube/internal/metricsapi"
	"github.com/farscale/farscale/scaler/kube/internal/store"
	"github.com/farscale/farscale/scaler/kube/internal/watch"
)

// Types that are defined, and documented, in the packages below this one.
type (
	Kind      = kinds.Kind
	Ref       = kinds.Ref
	Reference = kinds.Reference
	Trigger   = keda.Trigger

	Record          = store.Record
	Meta            = store.Meta
	Owner           = store.Owner
	Labels          = store.Labels
	Shape[R Record] = store.Shape[R]
	Saved           = store.Saved
	Saving          = store.Saving

	Container    = metricsapi.Container
	Amounts      = metricsapi.Amounts
	PodSample    = metricsapi.PodSample
	MetricQuery  = metricsapi.MetricQuery
	MetricSample = metricsapi.MetricSample
)

// Kubernetes' own kinds that farscale reads.
var (
	Nodes, Namespaces, Pods, ConfigMaps                = kinds.Nodes, kinds.Namespaces, kinds.Pods, kinds.ConfigMaps
	Deployments, ReplicaSets, StatefulSets, DaemonSets = kinds.Deployments, kinds.ReplicaSets, kinds.StatefulSets, kinds.DaemonSets
	Services, Ingresses, IngressClasses, Autoscalers   = kinds.Services, kinds.Ingresses, kinds.IngressClasses, kinds.Autoscalers
)

// Custom kinds that farscale understands.
var ScaledObjectKind, ScaledJobKind, ScaleProxyKind, RolloutKind = kinds.ScaledObject, kinds.ScaledJob, kinds.ScaleProxy, kinds.Rollout

// ErrLoading marks the fault of a watch that has yet to finish its first list.
var ErrLoading = watch.ErrLoading

// Redacted stands in a snapshot for a value that was left out.
const Redacted = store.Redacted

// ParseName checks an object's name, which is then safe in a path or a command.
func ParseName(text string) (string, error) { return kinds.ParseName(text) }

// ParseRef reads kind/name.
func ParseRef(text string) (Ref, error) { return kinds.ParseRef(text) }

// Discover returns the kinds that can be watched, each at its preferred version first.
func Discover(ctx context.Context, client *discovery.DiscoveryClient) ([]Kind, error) {
	return kinds.Discover(ctx, client)
}

// ErrAbsenceUnconfirmed marks the fault of a MetricQuery with ConfirmAbsence, whose
// adapter has no sample and may not be collecting any.
var ErrAbsenceUnconfirmed = metricsapi.ErrAbsenceUnconfirmed
