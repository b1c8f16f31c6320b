package traffic

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/internal/route"
)

// Traefik names an IngressRoute's router NAMESPACE-NAME-HASH, after the rule's match. A lone service has that
// name too. One of several, or one behind a TraefikService, is NAMESPACE-SERVICE-PORT, which routes share.
// With safeNaming, a router is NAMESPACE_NAME_RULE, and each service begins with that.

// crdName is the name of a router or a service that is named after a rule.
type crdName struct {
	route string
	// Either hash or rule is set. A TraefikService's own services have neither.
	hash string
	rule int
	// service is set if the name has the Service too.
	service types.NamespacedName
}

var crdHashed = regexp.MustCompile(`^(.+)-([0-9a-f]{20})$`)

func parseCRDName(label string) (name crdName, ok bool) {
	label, ok = strings.CutSuffix(label, crdProvider)
	name.rule = route.None
	if parts := strings.Split(label, "_"); len(parts) >= 3 {
		name.route, name.rule = parts[0]+"_"+parts[1], indexIn(parts[2])
		if len(parts) >= 6 {
			name.service = types.NamespacedName{Namespace: parts[len(parts)-3], Name: parts[len(parts)-2]}
		}
		return name, ok && (name.rule >= 0 || name.service.Name != "")
	}
	if match := crdHashed.FindStringSubmatch(label); match != nil {
		return crdName{route: match[1], hash: match[2], rule: route.None}, ok
	}
	return name, false
}

// crdNameOf prefers a router's service, which never begins with an entry point.
func crdNameOf(labels model.Metric) (crdName, bool) {
	if name, ok := parseCRDName(originalLabel(labels, "service")); ok {
		return name, true
	}
	return parseCRDName(string(labels["router"]))
}

func crdKeys(family string, labels model.Metric) []string {
	name, ok := crdNameOf(labels)
	switch {
	case !ok:
		return nil
	case name.service.Name != "":
		return []string{crdKey(family, name.route), crdKey(family, name.service.String())}
	case name.hash != "" && family == ofRouters:
		return []string{crdKey(family, name.route), crdKey(family, name.hash)}
	}
	return []string{crdKey(family, name.route)}
}

func crdKey(family, name string) string { return "crd " + family + name }

func crdService(b route.Backend) string {
	return traefikJoin(b.Service().Namespace, b.Service().Name, b.Ref().Port) + crdProvider
}

func crdRouteNames(r *route.Route) []string {
	return []string{traefikJoin(r.Namespace, r.Name), r.Namespace + "_" + r.Name}
}

var traefikIngressRoutes = route.Index{ID: "traefik IngressRoute", WithForbidden: true, Names: func(b route.Backend) []string {
	return append(crdRouteNames(b.Route), b.Route.Rules[b.Rule].Hash)
}}

// crdRows returns the rows of a family that are named after an IngressRoute, or one that looks like it.
func crdRows(r *route.Route, answer *result, family string) []*row {
	if r.Kind != kinds.IngressRoute {
		return nil
	}
	names := crdRouteNames(r)
	rows := slices.Concat(answer.rows(crdKey(family, names[0])), answer.rows(crdKey(family, names[1])))
	for _, rule := range r.Rules {
		for _, row := range answer.rows(crdKey(family, rule.Hash)) {
			if afterEntryPoint(row, r) {
				rows = append(rows, row)
			}
		}
	}
	return rows
}

// afterEntryPoint reports a router whose only name is an entry point's, followed by the route's.
func afterEntryPoint(router *row, r *route.Route) bool {
	_, byService := parseCRDName(originalLabel(router.labels, "service"))
	name, _ := crdNameOf(router.labels)
	return !byService && strings.HasSuffix(name.route, "-"+crdRouteNames(r)[0])
}

func (n crdName) ruleIn(r *route.Route) int {
	if n.hash == "" {
		return n.rule
	}
	return slices.IndexFunc(r.Rules, func(rule route.Rule) bool { return rule.Hash == n.hash })
}

func crdLookAlikes(ctx context.Context, s *subject, r *route.Route) ([]route.Backend, error) {
	if r.Kind != kinds.IngressRoute {
		return nil, nil
	}
	return traefikIngressRoutes.Find(ctx, s.Cluster, crdRouteNames(r)[0], func(b route.Backend) (bool, error) {
		if b.Route.Is(r) || b.Service().Name == "" {
			return !b.Route.Is(r), nil
		}
		_, exists, err := route.PortOf(ctx, s.Cluster, b)
		return exists, err
	}, kinds.IngressRoute)
}

// byIngressRoute returns the subject's rows of a family that have a crdName.
func (traefik) byIngressRoute(ctx context.Context, s *subject, answer *result, family string) (shares, error) {
	var found shares
	label := strings.TrimSuffix(family, "/")
	for _, r := range s.routes() {
		for _, row := range crdRows(r, answer, family) {
			name, _ := crdNameOf(row.labels)
			fraction, err := crdFraction(ctx, s, r, name)
			if err != nil {
				return nil, err
			}
			if fraction > 0 {
				found = found.with(row, fraction, s.describe(r), s.shown(r, label)...)
			}
		}
	}
	if s.route == nil {
		for _, row := range answer.rows(crdKey(family, s.service.String())) {
			found = found.with(row, 1, "a TraefikService, or a route in another namespace")
		}
	}
	return found, nil
}

func crdFraction(ctx context.Context, s *subject, r *route.Route, name crdName) (float64, error) {
	rule := name.ruleIn(r)
	if name.hash == "" && rule == route.None {
		return 0, nil // A TraefikService has the route's name.
	}
	if name.hash != "" {
		others, err := crdLookAlikes(ctx, s, r)
		if err != nil {
			return 0, err
		}
		for _, other := range others {
			switch theirs := name.ruleIn(other.Route) != route.None; {
			case rule == route.None:
				return 0, nil
			case theirs:
				return 0, s.collidesWith(other.Route, traefikName, traefikRename)
			}
		}
	}
	switch {
	case s.route != nil, name.service == s.service:
		return 1, nil
	case name.service.Name != "":
		return 0, nil
	case rule != route.None:
		return s.fractionOfRule(r, rule, traefikName)
	case slices.ContainsFunc(r.Backends(), func(b route.Backend) bool { return !s.includes(b) }):
		return 0, fault.NoData("Traefik has series for a rule that %s no longer has, and which may have led to %s: wait one window", s.describe(r), s)
	}
	return 1, nil // The rule's match was edited, and every rule leads here.
}

// byCRDService returns the series of the Service of an IngressRoute that has none of its own, unless another route explains them.
func (t traefik) byCRDService(ctx context.Context, s *subject, answer *result) (shares, error) {
	var found shares
	for _, b := range s.backends {
		if b.Route.Kind != kinds.IngressRoute || b.Service().Name == "" || len(crdRows(b.Route, answer, ofRouters)) > 0 {
			continue
		}
		others, err := t.sharingService(ctx, s, crdService(b))
		if err != nil {
			return nil, err
		}
		for _, r := range answer.rows(ofServices + crdService(b)) {
			if len(others) == 0 {
				found = found.with(r, 1, "Traefik's service for Service/"+b.Service().Name, "service")
			}
		}
	}
	return found, nil
}

// ungrantedIngressRoutes returns other namespaces' backends to the subject, which allowCrossNamespace may let Traefik serve.
func ungrantedIngressRoutes(ctx context.Context, s *subject) ([]route.Backend, error) {
	if s.route != nil {
		return nil, nil
	}
	everyBackend := route.ByService
	everyBackend.WithForbidden = true
	return everyBackend.Find(ctx, s.Cluster, s.service.String(), func(b route.Backend) (bool, error) {
		permitted, err := route.Permitted(ctx, s.Cluster, b)
		return !permitted, err
	}, kinds.IngressRoute)
}

// uncountedByCRD returns a fault if an IngressRoute brings the subject requests that none of its rows has.
func (traefik) uncountedByCRD(ctx context.Context, s *subject, answer *result, hasRouters bool, picked shares) (why, err error) {
	if r := s.route; r != nil {
		if r.Kind == kinds.IngressRoute && !hasRouters && !answer.has(ofRouters) && slices.ContainsFunc(r.Backends(), func(b route.Backend) bool {
			return b.Index != route.None && (b.Service().Name == "" || (len(r.Rules[b.Rule].Refs) > 1 && !slices.Contains(s.backends, b)))
		}) {
			return fault.NoData("%s leads to a TraefikService or another namespace, so only its routers count its requests: %s", s, traefikCountRouters), nil
		}
		return nil, nil
	}
	ungranted, err := ungrantedIngressRoutes(ctx, s)
	for _, b := range ungranted {
		for _, r := range crdRows(b.Route, answer, ofServices) {
			if name, _ := crdNameOf(r.labels); name.ruleIn(b.Route) == b.Rule && name.service.Name == "" && r.busierThan(picked.total()) {
				return fault.NoData("an IngressRoute in another namespace has requests for %s: to count them, create a ReferenceGrant from the group traefik.io and the kind IngressRoute", s), err
			}
		}
	}
	return nil, err
}
