package route

import (
	"cmp"
	"context"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farscale/farscale/scaler/kube"
)

// Index finds backends by the names that a controller, say, gives them.
type Index struct {
	// ID must differ from that of every other Index.
	ID    string
	Names func(Backend) []string
	// WithForbidden includes the backends that are not Permitted.
	WithForbidden bool
	// OncePerBackend applies the function of that name to each route.
	OncePerBackend bool
}

// ByService names a backend after its Service, as NAMESPACE/NAME.
var ByService = Index{ID: "service", Names: func(b Backend) []string {
	if to := b.Service(); to.Name != "" {
		return []string{to.String()}
	}
	return nil
}}

// ByRoute names a backend after its route, as NAMESPACE/NAME.
var ByRoute = Index{ID: "route", WithForbidden: true, Names: func(b Backend) []string {
	return []string{b.Route.Namespace + "/" + b.Route.Name}
}}

// Find returns the backends, in routes of some kinds, that have a name and that keep accepts.
// A nil keep accepts all. The order is stable. A snapshot saves only the routes that are returned.
// The kind Service stands for what Service.AsRoute returns.
func (x Index) Find(ctx context.Context, cluster kube.Reader, name string, keep func(Backend) (bool, error), of ...schema.GroupKind) ([]Backend, error) {
	return x.FindAny(ctx, cluster, []string{name}, keep, of...)
}

// FindAny is Find for several names.
func (x Index) FindAny(ctx context.Context, cluster kube.Reader, names []string, keep func(Backend) (bool, error), of ...schema.GroupKind) ([]Backend, error) {
	return x.find(ctx, cluster, names, keep, of, math.MaxInt)
}

// Has reports whether FindAny would find something. It stops at the first backend.
func (x Index) Has(ctx context.Context, cluster kube.Reader, names []string, keep func(Backend) (bool, error), of ...schema.GroupKind) (bool, error) {
	found, err := x.find(ctx, cluster, names, keep, of, 1)
	return len(found) > 0, err
}

func (x Index) find(ctx context.Context, cluster kube.Reader, names []string, keep func(Backend) (bool, error), of []schema.GroupKind, limit int) ([]Backend, error) {
	var found []Backend
	var check grantCheck
	for _, kind := range of {
		index, routes, err := x.open(ctx, cluster, kind)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			for _, b := range index[name] {
				if kept, err := x.keeps(ctx, cluster, &check, b, keep); err != nil {
					return nil, err
				} else if kept {
					routes.Note(b.Route)
					if found = append(found, b); len(found) == limit {
						return found, nil
					}
				}
			}
		}
	}
	return found, nil
}

// FindForbidden returns the backends that Find leaves out because they are not Permitted.
func (x Index) FindForbidden(ctx context.Context, cluster kube.Reader, name string, of ...schema.GroupKind) ([]Backend, error) {
	var check grantCheck
	x.WithForbidden = true
	return x.Find(ctx, cluster, name, func(b Backend) (bool, error) {
		permitted, err := check.permitted(ctx, cluster, b)
		return !permitted, err
	}, of...)
}

func (x Index) keeps(ctx context.Context, cluster kube.Reader, check *grantCheck, b Backend, keep func(Backend) (bool, error)) (kept bool, err error) {
	if kept = x.WithForbidden; !kept {
		kept, err = check.permitted(ctx, cluster, b)
	}
	if kept && keep != nil {
		return keep(b)
	}
	return kept, err
}

// grantCheck remembers the last answer of Permitted. Anyone can write many routes to
// another's Service, and an index has those of one namespace and kind together.
type grantCheck struct {
	last   Backend
	answer bool
}

func (c *grantCheck) permitted(ctx context.Context, cluster kube.Reader, b Backend) (_ bool, err error) {
	if r := c.last.Route; r == nil || r.Namespace != b.Route.Namespace || r.Kind != b.Route.Kind || c.last.Service() != b.Service() {
		c.last = b
		c.answer, err = Permitted(ctx, cluster, b)
	}
	return c.answer, err
}

func (x Index) open(ctx context.Context, cluster kube.Reader, kind schema.GroupKind) (index map[string][]Backend, routes kube.Table[*Route], err error) {
	if kind != kube.Services.GroupKind {
		routes, readable, err := everywhere(ctx, cluster, kind)
		if !readable {
			return nil, routes, err
		}
		return kube.Index(routes, x.ID, x.build), routes, nil
	}
	services, err := kube.OpenOptional(ctx, cluster.Except(kube.RouteCollisions), kind, serviceShape)
	if err != nil {
		return nil, routes, err
	}
	return kube.Index(services, x.ID, func(all []*Service) map[string][]Backend {
		asRoutes := make([]*Route, len(all))
		for i, service := range all {
			asRoutes[i] = service.AsRoute()
		}
		return x.build(asRoutes)
	}), routes, nil
}

func (x Index) build(routes []*Route) map[string][]Backend {
	slices.SortFunc(routes, func(a, b *Route) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	index := map[string][]Backend{}
	for _, r := range routes {
		backends := r.Backends()
		if x.OncePerBackend {
			backends = OncePerBackend(backends)
		}
		for _, b := range backends {
			for _, name := range x.Names(b) {
				index[name] = append(index[name], b)
			}
		}
	}
	return index
}

// Names has the names of the routes and Services of every namespace. A snapshot saves none of them.
type Names []map[string][]string

// AllNames returns the cluster's Names.
func AllNames(ctx context.Context, cluster kube.Reader) (Names, error) {
	services, err := kube.OpenOptional(ctx, cluster.Except(kube.RouteCollisions), kube.Services.GroupKind, serviceShape)
	if err != nil {
		return nil, err
	}
	names := Names{namesIn(services, func(s *Service) *kube.Meta { return &s.Meta })}
	for _, kind := range Kinds {
		if routes, readable, err := everywhere(ctx, cluster, kind); err != nil {
			return nil, err
		} else if readable {
			names = append(names, namesIn(routes, func(r *Route) *kube.Meta { return &r.Meta }))
		}
	}
	return names, nil
}

func namesIn[R kube.Record](table kube.Table[R], meta func(R) *kube.Meta) map[string][]string {
	return kube.Index(table, "names", func(all []R) map[string][]string {
		names := map[string][]string{}
		for _, record := range all {
			m := meta(record)
			names[m.Namespace] = append(names[m.Namespace], m.Name)
		}
		return names
	})
}

// In returns the names in one namespace.
func (all Names) In(namespace string) []string {
	var names []string
	for _, ofKind := range all {
		names = append(names, ofKind[namespace]...)
	}
	return names
}

// HasNamespace reports whether a namespace has a route or a Service.
func (all Names) HasNamespace(namespace string) bool {
	return slices.ContainsFunc(all, func(ofKind map[string][]string) bool { return len(ofKind[namespace]) > 0 })
}
