// Package route is farscale's model of Ingresses, the Gateway API, Traefik's IngressRoutes and Services,
// with the settings that controllers read from them.
package route

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube"
)

var (
	// Standard are Kubernetes' own kinds of route.
	Standard = []schema.GroupKind{kube.Ingresses.GroupKind, kinds.HTTPRoute, kinds.GRPCRoute}
	// Kinds are the kinds whose record is a Route.
	Kinds = append(slices.Clip(Standard), kinds.IngressRoute)
)

// None is the index of no particular rule or backend.
const None = -1

// Route is an object of one of the Kinds, or what Service.AsRoute returns.
type Route struct {
	kube.Meta
	Kind  schema.GroupKind
	Rules []Rule

	// Only an Ingress has a class, or is a canary of ingress-nginx.
	class  string
	Canary bool
	// Uncounted are those of the UncountedBy annotations that an Ingress sets.
	Uncounted []string

	// The rest is for the Gateway API's routes.
	Parents []Reference
	// AcceptedBy has the ids of the controllers that accepted the route through a parent other than a Gateway.
	AcceptedBy []string
	Gwin       []GwinSetting
}

// Rule is a route's rule, an Ingress's path, or an Ingress's default backend, which comes last.
type Rule struct {
	Name       string
	Host, Path string
	IsDefault  bool
	// Hash stands for the match of an IngressRoute's rule, as in the names that Traefik gives it.
	Hash string
	// Refs include backends that are not Services, because controllers name series by position in this list.
	Refs []BackendRef
}

// Reference points to a parent or a backend. An empty Namespace means the route's own.
type Reference struct {
	Kind            schema.GroupKind
	Namespace, Name string
}

// BackendRef is a backend as a rule writes it.
type BackendRef struct {
	Reference
	// Port is a number or a name.
	Port   string
	Weight int
}

func (r *Route) String() string { return r.Kind.Kind + "/" + r.Name }

// IsIngress tells an Ingress from the other kinds of route.
func (r *Route) IsIngress() bool { return r.Kind == kube.Ingresses.GroupKind }

// IsService reports a route that Service.AsRoute made.
func (r *Route) IsService() bool { return r.Kind == kube.Services.GroupKind }

// Is compares by name, because a route can be edited in the middle of a reading.
func (r *Route) Is(other *Route) bool {
	return r.Name == other.Name && r.Namespace == other.Namespace && r.Kind == other.Kind
}

// HasParent reports whether the route has a parent of a kind, in any API group.
func (r *Route) HasParent(kind string) bool {
	return slices.ContainsFunc(r.Parents, func(p Reference) bool { return p.Kind.Kind == kind })
}

// InMesh reports whether the route is for calls between Services, which pass no gateway.
func (r *Route) InMesh() bool { return r.HasParent(kube.Services.Kind) }

// RuleNamed returns the index of a rule, or None for the name "".
// The error for a route with no named rules includes howToName.
func (r *Route) RuleNamed(name, howToName string) (int, error) {
	if name == "" {
		return None, nil
	}
	var names []string
	for i, rule := range r.Rules {
		if strings.EqualFold(rule.Name, name) {
			return i, nil
		}
		if rule.Name != "" {
			names = append(names, rule.Name)
		}
	}
	if len(names) == 0 {
		return None, fault.Invalid("%s has no named rules: %s, or remove rule", r, howToName)
	}
	return None, fault.Invalid("%s has no rule %s: %s", r, fault.Quote(name), fault.Hint(name, names))
}

// Backend is one backend of one rule of a route, by position.
type Backend struct {
	Route       *Route
	Rule, Index int
}

// Backends returns the backends of all rules. A rule that answers requests by itself gets one with the Index None.
func (r *Route) Backends() []Backend {
	var backends []Backend
	for i, rule := range r.Rules {
		if len(rule.Refs) == 0 {
			backends = append(backends, Backend{r, i, None})
		}
		for j := range rule.Refs {
			backends = append(backends, Backend{r, i, j})
		}
	}
	return backends
}

// OncePerBackend keeps only the first of an Ingress's paths that lead to the same port of a Service.
// Nothing limits their number, and most controllers' names do not tell them apart.
func OncePerBackend(all []Backend) []Backend {
	type target struct {
		route *Route
		ref   BackendRef
	}
	seen := map[target]bool{}
	return slices.DeleteFunc(slices.Clone(all), func(b Backend) bool {
		to := target{b.Route, b.Ref()}
		repeated := seen[to]
		seen[to] = b.Route.IsIngress()
		return repeated
	})
}

// Ref is empty for a position that the route does not have, which an old series may still name.
func (b Backend) Ref() BackendRef {
	if b.Rule < 0 || b.Rule >= len(b.Route.Rules) || b.Index < 0 || b.Index >= len(b.Route.Rules[b.Rule].Refs) {
		return BackendRef{}
	}
	return b.Route.Rules[b.Rule].Refs[b.Index]
}

// Service returns where the backend leads. The name is empty unless that is a Service.
func (b Backend) Service() types.NamespacedName {
	ref := b.Ref()
	if ref.Kind != kube.Services.GroupKind {
		return types.NamespacedName{Namespace: b.Route.Namespace}
	}
	return types.NamespacedName{Namespace: cmp.Or(ref.Namespace, b.Route.Namespace), Name: ref.Name}
}
