package traffic

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/internal/route"
)

func (t traefik) byRouter(ctx context.Context, s *subject, answer *result) (shares, error) {
	found, err := t.byRule(ctx, s, answer, ofRouters)
	if err != nil {
		return nil, err
	}
	// rivals has, for each service, the other routes that lead to it, by the names of their routers.
	rivals, services := map[string]map[string]*route.Route{}, seen[string]{}
	for _, b := range s.backends {
		for _, r := range t.ingressRouters(s, b, answer, services) {
			service := originalLabel(r.labels, "service")
			others, err := t.sharingService(ctx, s, service)
			if err != nil {
				return nil, err
			}
			if len(others) > 0 {
				if strings.HasSuffix(service, nginxProvider) {
					return nil, s.collidesWith(others[0].Route, traefikName, traefikRename)
				}
				if rivals[service] == nil {
					rivals[service] = byIngressRouter(others)
				}
				for _, name := range ingressRouterNames(r.labels["router"]) {
					if rival := rivals[service][name]; rival != nil {
						return nil, s.collidesWith(rival, traefikName, traefikRename)
					}
				}
			}
			found = found.with(r, 1, "the router of "+s.describe(b.Route)+" to Service/"+b.Service().Name, s.shown(b.Route, "router")...)
		}
	}
	return found.once(), nil
}

func byIngressRouter(backends []route.Backend) map[string]*route.Route {
	routes := map[string]*route.Route{}
	for _, b := range slices.Backward(backends) {
		router, _ := traefikIngressNames(b)
		routes[router] = b.Route
	}
	return routes
}

// ingressRouters returns a backend's routers. In place of ingress-nginx, they are all those
// of its service, which are left out if an earlier backend had that service.
func (traefik) ingressRouters(s *subject, b route.Backend, answer *result, services seen[string]) []*row {
	if !b.Route.IsIngress() {
		return nil
	}
	rows := slices.Clip(answer.rows(ingressRouterKey(traefikIngressNames(b))))
	if answer.has(nginxProvider) {
		for _, name := range traefikServices.Names(b) {
			if strings.HasSuffix(name, nginxProvider) && s.countsCanary(name) && services.first(name) {
				rows = append(rows, answer.rows(ofRouters+name)...)
			}
		}
	}
	return rows
}

// countsCanary is false for a service of a primary Ingress that has its canary's requests, if the subject is the primary's Service.
func (s *subject) countsCanary(service string) bool {
	return s.route != nil || (!strings.HasSuffix(service, nginxCanary) && !strings.HasSuffix(service, nginxSplit))
}

// byRule returns the rows of a family that are named after a rule of the Gateway API, or of an IngressRoute.
func (t traefik) byRule(ctx context.Context, s *subject, answer *result, family string) (shares, error) {
	found, err := t.byIngressRoute(ctx, s, answer, family)
	if err != nil {
		return nil, err
	}
	for _, r := range s.routes() {
		prefixes, err := routerPrefixes(ctx, s, r)
		if err != nil {
			return nil, err
		}
		for _, prefix := range prefixes {
			for _, row := range answer.rows(prefixKey(family, prefix)) {
				name, _ := parseRuleName(traefikLabel(row))
				fraction, err := t.fractionOf(s, r, name)
				if err == nil && fraction > 0 {
					err = t.checkRouter(ctx, s, r, name)
					found = found.with(row, fraction, s.describeRule(r, name.rule), s.shown(r, strings.TrimSuffix(family, "/"))...)
				}
				if err != nil {
					return nil, err
				}
			}
		}
	}
	return found, nil
}

// traefikLabel returns the name of a row's router, or else of its service.
func traefikLabel(r *row) string {
	return cmp.Or(string(r.labels["router"]), originalLabel(r.labels, "service"))
}

func (traefik) fractionOf(s *subject, r *route.Route, name ruleName) (float64, error) {
	if name.backend == route.None {
		return s.fractionOfRule(r, name.rule, traefikName)
	}
	// Compare the Service's name, because its position is wrong after the backends are reordered.
	if (s.route != nil && s.includesRule(name.rule)) || (s.route == nil && name.service == s.service.Namespace+"-"+s.service.Name) {
		return 1, nil
	}
	return 0, nil
}

// checkRouter fails if the name of one of r's routers can belong to another route too.
func (t traefik) checkRouter(ctx context.Context, s *subject, r *route.Route, name ruleName) error {
	others, err := t.routesNamed(ctx, s, r, name.prefixes[0], func(prefix string) bool { return slices.Contains(name.prefixes, prefix) })
	if len(others) > 0 {
		return s.collidesWith(others[0].Route, traefikName, traefikRename)
	}
	return err
}

// routesNamed finds the routes, except one, with a prefix that fits. It looks among those that a name can belong to.
func (traefik) routesNamed(ctx context.Context, s *subject, except *route.Route, name string, fits func(prefix string) bool) ([]route.Backend, error) {
	return traefikRouters.Find(ctx, s.Cluster, routerKey(name), func(b route.Backend) (bool, error) {
		if except != nil && b.Route.Is(except) {
			return false, nil
		}
		prefixes, err := routerPrefixes(ctx, s, b.Route)
		return slices.ContainsFunc(prefixes, fits), err
	}, kinds.HTTPRoute, kinds.GRPCRoute)
}
