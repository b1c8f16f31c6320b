package kube

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/farscale/farscale/scaler/internal/kinds"
)

// Kind is a kind of object, at the version that the cluster prefers.
type Kind kinds.Kind

// GroupVersionResource returns the kind's address in the API.
func (k Kind) GroupVersionResource() schema.GroupVersionResource {
	return kinds.Kind(k).GroupVersionResource()
}

// QualifiedResource returns the unambiguous spelling, such as deployments.apps.
func (k Kind) QualifiedResource() string { return kinds.Kind(k).QualifiedResource() }

// Spellings returns every way to write the kind that kubectl takes, in lower case.
func (k Kind) Spellings() []string { return kinds.Kind(k).Spellings() }

// BuiltIn reports whether the kind is known without discovery or a CustomResourceDefinition.
func (k Kind) BuiltIn() bool { return kinds.Kind(k).BuiltIn() }

// Kubernetes' own kinds that farscale reads.
var (
	Nodes          = Kind(kinds.Nodes)
	Namespaces     = Kind(kinds.Namespaces)
	Pods           = Kind(kinds.Pods)
	ConfigMaps     = Kind(kinds.ConfigMaps)
	Deployments    = Kind(kinds.Deployments)
	ReplicaSets    = Kind(kinds.ReplicaSets)
	StatefulSets   = Kind(kinds.StatefulSets)
	DaemonSets     = Kind(kinds.DaemonSets)
	Services       = Kind(kinds.Services)
	Ingresses      = Kind(kinds.Ingresses)
	IngressClasses = Kind(kinds.IngressClasses)
	Autoscalers    = Kind(kinds.Autoscalers)
)

// Custom kinds that farscale understands.
var ScaledObjectKind, ScaledJobKind, ScaleProxyKind, RolloutKind = kinds.ScaledObject, kinds.ScaledJob, kinds.ScaleProxy, kinds.Rollout

// Discover returns the kinds that can be watched, each at its preferred version first.
func Discover(ctx context.Context, client *discovery.DiscoveryClient) (served []Kind, err error) {
	found, err := kinds.Discover(ctx, client)
	for _, kind := range found {
		served = append(served, Kind(kind))
	}
	return served, err
}
