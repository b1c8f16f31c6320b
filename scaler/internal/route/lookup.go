package route

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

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

// GetService returns a Service.
func GetService(ctx context.Context, cluster kube.Reader, namespace, name string) (*Service, error) {
	services, err := kube.Open(ctx, cluster, kube.Services, serviceShape)
	if err != nil {
		return nil, err
	}
	return services.Get(namespace, name)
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
	if kind == kube.Ingresses.GroupKind {
		return ingressShape
	}
	return routeShape
}

// Index finds backends by the names that a controller, say, gives them.
type Index struct {
	// ID must differ from that of every other Index.
	ID    string
	Names func(Backend) []string
	// WithForbidden includes the backends that are not Permitted.
	WithForbidden bool
}

// ByService names a backend after its Service, as NAMESPACE/NAME.
var ByService = Index{ID: "service", Names: func(b Backend) []string {
	if to := b.Service(); to.Name != "" {
		return []string{to.String()}
	}
	return nil
}}

// Find returns the backends, in routes of some kinds, that have a name and that keep accepts.
// A nil keep accepts all. The order is stable. A snapshot saves only the routes that are returned.
func (x Index) Find(ctx context.Context, cluster kube.Reader, name string, keep func(Backend) (bool, error), of ...schema.GroupKind) ([]Backend, error) {
	var found []Backend
	for _, kind := range of {
		routes, err := kube.OpenOptional(ctx, cluster.Except(kube.RouteCollisions), kind, shapeOf(kind))
		if err != nil {
			return nil, err
		}
		for _, b := range kube.Index(routes, x.ID, x.build)[name] {
			kept := x.WithForbidden
			if !kept {
				kept, err = Permitted(ctx, cluster, b)
			}
			if kept && keep != nil {
				kept, err = keep(b)
			}
			if err != nil {
				return nil, err
			}
			if kept {
				routes.Note(b.Route)
				found = append(found, b)
			}
		}
	}
	return found, nil
}

func (x Index) build(routes []*Route) map[string][]Backend {
	slices.SortFunc(routes, func(a, b *Route) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	index := map[string][]Backend{}
	for _, r := range routes {
		for _, b := range r.Backends() {
			for _, name := range x.Names(b) {
				index[name] = append(index[name], b)
			}
		}
	}
	return index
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

// Gateways returns those of a route's Gateways that exist.
func Gateways(ctx context.Context, cluster kube.Reader, r *Route) ([]*Gateway, error) {
	var found []*Gateway
	for _, parent := range r.Parents {
		if parent.Kind != kinds.Gateway {
			continue
		}
		gateways, err := kube.OpenOptional(ctx, cluster.Except(kube.RouteCollisions), kinds.Gateway, gatewayShape)
		if err != nil {
			return nil, err
		}
		if g, err := gateways.Get(cmp.Or(parent.Namespace, r.Namespace), parent.Name); err == nil {
			found = append(found, g)
		} else if fault.ClassOf(err) != fault.NotFound {
			return nil, err
		}
	}
	return found, nil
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
