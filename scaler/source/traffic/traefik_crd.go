package traffic

import (
	"context"
	"fmt"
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

func namedByService(labels model.Metric) bool {
	_, named := parseCRDName(originalLabel(labels, "service"))
	return named
}

func crdKeys(family string, labels model.Metric) []string {
	name, ok := crdNameOf(labels)
	switch {
	case !ok:
		return nil
	case name.service.Name != "":
		return []string{crdKey(family, name.route), crdKey(family, name.service.String())}
	case name.hash != "" && family == ofRouters && !namedByService(labels):
		return []string{crdKey(family, name.route), crdKey(family, name.hash)}
	}
	return []string{crdKey(family, name.route)}
}

func crdKey(family, name string) string { return "crd " + family + name }

func crdService(b route.Backend) string {
	return traefikJoin(b.Service().Namespace, b.Service().Name, b.Ref().Port) + crdProvider
}

// crdRuleService is the service of a rule that has only one.
func crdRuleService(b route.Backend) string {
	return crdRouteNames(b.Route)[0] + "-" + b.Route.Rules[b.Rule].Hash + crdProvider
}

var traefikRuleServices = route.Index{ID: "traefik rule service", Names: func(b route.Backend) []string { return []string{crdRuleService(b)} }}

// crdRouteNames returns how the names of a route's routers begin: by default, and with safeNaming.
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
	name, _ := crdNameOf(router.labels)
	return !namedByService(router.labels) && strings.HasSuffix(name.route, "-"+crdRouteNames(r)[0])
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
		rows := crdRows(r, answer, family)
		if len(rows) == 0 {
			continue
		}
		lookAlikes, err := crdLookAlikes(ctx, s, r)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			name, _ := crdNameOf(row.labels)
			fraction, err := crdFraction(s, r, name, lookAlikes)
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

// crdFraction returns the subject's part of a row that is named after one of its IngressRoutes.
func crdFraction(s *subject, r *route.Route, name crdName, lookAlikes []route.Backend) (float64, error) {
	rule := name.ruleIn(r)
	if name.hash == "" && rule == route.None {
		return 0, nil // A TraefikService has the route's name.
	}
	if name.hash != "" {
		for _, other := range lookAlikes {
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
	hasRouters := map[*route.Route]bool{}
	for _, r := range s.routes() {
		hasRouters[r] = len(crdRows(r, answer, ofRouters)) > 0
	}
	for _, b := range s.backends {
		if b.Route.Kind != kinds.IngressRoute || b.Service().Name == "" || hasRouters[b.Route] {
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
	return found.once(), nil
}

// ungrantedIngressRoutes returns other namespaces' backends to the subject, which allowCrossNamespace may let Traefik serve.
func ungrantedIngressRoutes(ctx context.Context, s *subject) ([]route.Backend, error) {
	if s.route != nil {
		return nil, nil
	}
	return route.ByService.FindForbidden(ctx, s.Cluster, s.service.String(), kinds.IngressRoute)
}

// uncountedByCRD returns a fault if an IngressRoute or a TraefikService brings the subject requests that none of its rows has.
func (traefik) uncountedByCRD(ctx context.Context, s *subject, answer *result, hasRouters bool, picked shares) (why, err error) {
	if r := s.route; r != nil {
		hasNoSeries := func(b route.Backend) bool {
			// The series of several Services are named after each, and another namespace's may not be read.
			return s.includes(b) && (b.Ref().Kind.Kind == "TraefikService" ||
				(r.Kind == kinds.IngressRoute && len(r.Rules[b.Rule].Refs) > 1 && b.Service().Namespace != r.Namespace && !slices.Contains(s.backends, b)))
		}
		if !hasRouters && !answer.has(ofRouters) && slices.ContainsFunc(r.Backends(), hasNoSeries) {
			return fault.NoData("%s leads to a TraefikService or another namespace, so only its routers count its requests: %s", s, traefikCountRouters), nil
		}
		return nil, nil
	}
	return servedWithoutGrant(ctx, s, answer, picked.total())
}

// servedWithoutGrant returns a fault if another namespace's IngressRoute sends the subject more requests than were counted.
func servedWithoutGrant(ctx context.Context, s *subject, answer *result, counted counts) (why, err error) {
	ungranted, err := ungrantedIngressRoutes(ctx, s)
	hasSeries := map[*route.Route]bool{}
	for _, b := range ungranted {
		if _, known := hasSeries[b.Route]; !known {
			hasSeries[b.Route] = len(crdRows(b.Route, answer, ofServices)) > 0
		}
		if !hasSeries[b.Route] {
			continue
		}
		hashed, safe := crdRuleService(b), fmt.Sprintf("%s_%d_lb%s", crdRouteNames(b.Route)[1], b.Rule, crdProvider)
		busy := func(service string) bool {
			return slices.ContainsFunc(answer.rows(ofServices+service), func(r *row) bool { return r.busierThan(counted) })
		}
		served := busy(safe)
		if !served && busy(hashed) {
			// Anyone could otherwise stop the reading, with a second rule that has the same name and leads elsewhere.
			twin, err := traefikRuleServices.Has(ctx, s.Cluster, []string{hashed}, nil, kinds.IngressRoute)
			if err != nil {
				return nil, err
			}
			served = !twin
		}
		if served {
			return fault.NoData("an IngressRoute in another namespace has requests for %s: to count them, create a ReferenceGrant from the group traefik.io and the kind IngressRoute", s), nil
		}
	}
	return nil, err
}
