// Package kinds names the kinds of a cluster, and the objects of those kinds.
package kinds

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kind is a kind of object, at the version that the cluster prefers.
type Kind struct {
	schema.GroupKind
	Version    string
	Resource   string
	ShortNames []string
	Namespaced bool
	// Scalable says that it has a /scale subresource. A snapshot knows that of a
	// custom kind only from its CustomResourceDefinition.
	Scalable bool
}

// GroupVersionResource returns the kind's address in the API.
func (k Kind) GroupVersionResource() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: k.Group, Version: k.Version, Resource: k.Resource}
}

// QualifiedResource returns the unambiguous spelling, such as deployments.apps.
func (k Kind) QualifiedResource() string { return k.GroupVersionResource().GroupResource().String() }

// Spellings returns every way to write the kind that kubectl takes, in lower case.
func (k Kind) Spellings() []string {
	var spellings []string
	for _, name := range append([]string{strings.ToLower(k.Kind), k.Resource}, k.ShortNames...) {
		spellings = append(spellings, name)
		if k.Group != "" {
			spellings = append(spellings, name+"."+k.Group, name+"."+k.Version+"."+k.Group)
		}
	}
	return slices.Compact(spellings)
}

// BuiltIn reports whether the kind is known without discovery or a CustomResourceDefinition.
func (k Kind) BuiltIn() bool { return len(Builtin.Lookup(Name{Exact: k.GroupKind})) > 0 }
