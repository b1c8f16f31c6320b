package kinds

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// Discover returns the kinds that can be watched, each at its preferred version
// first, and then at the others.
func Discover(ctx context.Context, client *discovery.DiscoveryClient) ([]Kind, error) {
	groups, lists, err := client.ServerGroupsAndResourcesWithContext(ctx)
	// An aggregated API that is down must not hide everyone else's kinds.
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	resources := map[string][]metav1.APIResource{}
	for _, list := range lists {
		resources[list.GroupVersion] = list.APIResources
	}
	var kinds []Kind
	for _, group := range groups {
		for _, version := range append([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, group.Versions...) {
			kinds = append(kinds, watchableKinds(group.Name, version.Version, resources[version.GroupVersion])...)
		}
	}
	return kinds, nil
}

func watchableKinds(group, version string, resources []metav1.APIResource) []Kind {
	var kinds []Kind
	for _, resource := range resources {
		if !slices.Contains(resource.Verbs, "watch") {
			continue
		}
		kinds = append(kinds, Kind{
			GroupKind: schema.GroupKind{Group: group, Kind: resource.Kind},
			Version:   version, Resource: resource.Name, ShortNames: resource.ShortNames, Namespaced: resource.Namespaced,
			Scalable: slices.ContainsFunc(resources, func(r metav1.APIResource) bool { return r.Name == resource.Name+"/scale" }),
		})
	}
	return kinds
}
