package route

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube"
)

// Get, GetService and List need a grant outside the caller's namespace. The other
// look-ups reach every namespace, so their callers must not show another tenant's names.

// Get returns a route of one of the Kinds.
func Get(ctx context.Context, cluster kube.Reader, kind kube.Kind, namespace, name string) (*Route, error) {
	routes, err := kube.Open(ctx, cluster, kind, shapeOf(kind.GroupKind))
	if err != nil {
		return nil, err
	}
	return routes.Get(namespace, name)
}

// List returns a namespace's routes of one of the Kinds.
func List(ctx context.Context, cluster kube.Reader, kind schema.GroupKind, namespace string) ([]*Route, error) {
	routes, err := kube.OpenOptional(ctx, cluster, kind, shapeOf(kind))
	if err != nil {
		return nil, err
	}
	return routes.Select(namespace, labels.Everything()), nil
}

func shapeOf(kind schema.GroupKind) *kube.Shape[*Route] {
	switch kind {
	case kube.Ingresses.GroupKind:
		return ingressShape
	case kinds.IngressRoute:
		return ingressRouteShape
	}
	return routeShape
}

// everywhere opens the routes of all namespaces. IngressRoutes that farscale may not read count as none,
// so that a role which lacks them keeps working. Their series are then ones that belong to no object.
func everywhere(ctx context.Context, cluster kube.Reader, kind schema.GroupKind) (routes kube.Table[*Route], readable bool, err error) {
	routes, err = kube.OpenOptional(ctx, cluster.Except(kube.RouteCollisions), kind, shapeOf(kind))
	if kind == kinds.IngressRoute && fault.ClassOf(err) == fault.PermissionDenied {
		return routes, false, nil
	}
	return routes, err == nil, err
}

// Permitted reports whether requests can reach a backend. One in another namespace needs a ReferenceGrant.
// Without this check, anyone could write a route to read another tenant's traffic, or to stop its autoscaling.
func Permitted(ctx context.Context, cluster kube.Reader, b Backend) (bool, error) {
	to := b.Service()
	if to.Namespace == b.Route.Namespace {
		return true, nil
	}
	grants, err := kube.OpenOptional(ctx, cluster.Except(kube.RouteCollisions), kinds.ReferenceGrant, grantShape)
	if err != nil {
		return false, err
	}
	permitted := false
	for _, grant := range kube.Index(grants, "namespace", grantsByNamespace)[to.Namespace] {
		if grant.permits(b.Route, to.Name) {
			grants.Note(grant)
			permitted = true
		}
	}
	return permitted, nil
}

func grantsByNamespace(grants []*referenceGrant) map[string][]*referenceGrant {
	index := map[string][]*referenceGrant{}
	for _, grant := range grants {
		index[grant.Namespace] = append(index[grant.Namespace], grant)
	}
	return index
}

// GatewayNames returns the Gateways that a route names, by itself or through a ListenerSet. They need not exist.
func GatewayNames(ctx context.Context, cluster kube.Reader, r *Route) ([]types.NamespacedName, error) {
	var names []types.NamespacedName
	for _, parent := range r.Parents {
		namespace := cmp.Or(parent.Namespace, r.Namespace)
		if parent.Kind == kinds.ListenerSet || parent.Kind == kinds.XListenerSet {
			set, found, err := lookUp(ctx, cluster, parent.Kind, listenerSetShape, namespace, parent.Name)
			if err != nil {
				return nil, err
			} else if found {
				parent, namespace = set.parent, cmp.Or(set.parent.Namespace, namespace)
			}
		}
		if name := (types.NamespacedName{Namespace: namespace, Name: parent.Name}); parent.Kind == kinds.Gateway && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, nil
}

// Gateways returns those of a route's Gateways that exist.
func Gateways(ctx context.Context, cluster kube.Reader, r *Route) ([]*Gateway, error) {
	names, err := GatewayNames(ctx, cluster, r)
	var gateways []*Gateway
	for _, name := range names {
		if g, found, err := lookUp(ctx, cluster, kinds.Gateway, gatewayShape, name.Namespace, name.Name); err != nil {
			return nil, err
		} else if found {
			gateways = append(gateways, g)
		}
	}
	return gateways, err
}

// lookUp returns an object of any namespace, if it exists.
func lookUp[R kube.Record](ctx context.Context, cluster kube.Reader, kind schema.GroupKind, shape *kube.Shape[R], namespace, name string) (record R, found bool, err error) {
	table, err := kube.OpenOptional(ctx, cluster.Except(kube.RouteCollisions), kind, shape)
	if err == nil {
		record, err = table.Get(namespace, name)
	}
	if fault.ClassOf(err) == fault.NotFound {
		return record, false, nil
	}
	return record, err == nil, err
}

// Class is the IngressClass or GatewayClass that an object names.
type Class struct {
	// Name is empty for an Ingress that has no class, when there is no single default.
	Name string
	// Exists may be false in a working cluster, because the legacy annotation needs no object.
	Exists bool
	// Controller is the id in the class's spec.
	Controller string
}

// IngressClass returns the class of an Ingress, or else the default one.
func IngressClass(ctx context.Context, cluster kube.Reader, ingress *Route) (Class, error) {
	classes, err := kube.Open(ctx, cluster, kube.IngressClasses, ingressClassShape)
	if err != nil {
		return Class{}, err
	}
	if ingress.class != "" {
		return classNamed(classes, ingress.class)
	}
	defaults := kube.Memo(classes, "default", func() []*classRecord {
		return slices.DeleteFunc(classes.All(), func(c *classRecord) bool { return !c.isDefault })
	})
	if len(defaults) != 1 {
		return Class{}, nil
	}
	return classNamed(classes, defaults[0].Name)
}

// GatewayClass returns the class of a Gateway.
func GatewayClass(ctx context.Context, cluster kube.Reader, g *Gateway) (Class, error) {
	classes, err := kube.OpenOptional(ctx, cluster, kinds.GatewayClass, gatewayClassShape)
	if err != nil {
		return Class{}, err
	}
	return classNamed(classes, g.Class)
}

func classNamed(classes kube.Table[*classRecord], name string) (Class, error) {
	class, err := classes.Get("", name)
	if fault.ClassOf(err) == fault.NotFound {
		return Class{Name: name}, nil
	} else if err != nil {
		return Class{}, err
	}
	return Class{name, true, class.controller}, nil
}
