package traffic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/internal/route"
)

// traefik can count a request twice: for its service by default, and for its router
// with addRoutersLabels. Routes may share a service, and only a router counts at zero replicas.
type traefik struct{}

const (
	traefikName controllerName = "traefik"

	traefikServiceRequests = "traefik_service_requests_total"
	traefikRouterRequests  = "traefik_router_requests_total"

	// Each key of a result begins with one of these families. The family alone is the key of all its rows.
	ofRouters  = "router/"
	ofServices = "service/"

	traefikCountRouters = "start Traefik (3.2 or later for the Gateway API) with --metrics.prometheus.addRoutersLabels=true"
	traefikRename       = "Traefik joins namespaces and names with hyphens, and these come out alike, so rename the route or its Service"
)

func (traefik) description() description {
	return description{
		name: traefikName, classes: []string{"traefik"}, routes: route.Kinds, replaces: nginxName, byService: true,
		servesParent: func(r *route.Route) bool { return r.Kind == kinds.IngressRoute },
		hasID:        func(id string) bool { return strings.HasPrefix(id, "traefik.io/") },
	}
}

func (traefik) exports() exports {
	return exports{
		counters:       []series{{name: traefikServiceRequests}, {name: traefikRouterRequests}},
		buckets:        []series{{name: "traefik_service_request_duration_seconds_bucket"}, {name: "traefik_router_request_duration_seconds_bucket"}},
		unitsPerSecond: 1,
		labels:         []string{"router", "service"},
		// For a gRPC call, code is its status. 2 is left out, because Traefik also writes 2
		// when the status came in a trailer, as it does for a successful call.
		failed: []config.LabelPattern{{Label: "code", Matches: "5..|4|1[2-5]"}},
		within: func(namespaces string) []string {
			return matchOriginal("service", "(.+[-_])?("+strings.ReplaceAll(namespaces, "-", "-*")+"|default)[-_].+")
		},
		heartbeat: series{name: "traefik_config_reloads_total"},
		probes: map[part]func(*query) string{
			partPeer: peerProbe,
			// Traefik 2 also counts its own scrapes and health checks.
			partUnlabelled: func(q *query) string {
				return fmt.Sprintf("sum(%s) > 0 unless count(%s)", q.plainRate(q.selector(series{"traefik_entrypoint_requests_total", `code=~"2..",entrypoint!~"metrics|traefik"`})), union(func(counter string) string {
					return fmt.Sprintf("count_over_time(%s[%s])", counter, q.span())
				}, []string{q.selector(q.counters[0]), q.selector(q.counters[1])}))
			},
		},
		howToScrape: "start it with --metrics.prometheus=true, and scrape its metrics entry point",
	}
}

// prefixKey cannot equal the key of a service, even one whose label is just the prefix.
func prefixKey(family, prefix string) string { return "prefix " + family + prefix }

func (traefik) keys(labels model.Metric) []string {
	family, service := ofServices, originalLabel(labels, "service")
	if labels["router"] != "" {
		family = ofRouters
	}
	keys := []string{family, family + service}
	if strings.HasSuffix(service, nginxProvider) {
		keys = append(keys, nginxProvider)
	}
	for _, router := range ingressRouterNames(labels["router"]) {
		keys = append(keys, ingressRouterKey(router, service))
	}
	if name, ok := parseRuleName(cmp.Or(string(labels["router"]), service)); ok {
		for _, prefix := range name.prefixes {
			keys = append(keys, prefixKey(family, prefix))
		}
	}
	return append(keys, crdKeys(family, labels)...)
}

// sharedService is the fault of a service whose series hold other routes' requests.
type sharedService struct {
	error
	// hasRouters says that the routers' series can be trusted to split them.
	hasRouters bool
}

func (e sharedService) Unwrap() error { return e.error }

func (t traefik) pick(ctx context.Context, s *subject, answer *result) (selection, error) {
	if answer.found(partUnlabelled) && !s.unlikely {
		return selection{}, fault.NoData("Traefik serves requests, but Prometheus has none by service or by router: %s, and keep %s in the scrape", traefikCountRouters, traefikRouterRequests)
	}
	routers, routersErr := t.byRouter(ctx, s, answer)
	services, servicesErr := t.byService(ctx, s, answer)
	shared, isShared := errors.AsType[sharedService](servicesErr)

	var picked selection
	switch {
	case routersErr == nil && servicesErr == nil && s.route != nil:
		picked.shares = busiest(routers, services)
	case routersErr == nil && servicesErr == nil:
		picked.shares = busiest(services, routers)
	case routersErr == nil && isShared && shared.hasRouters:
		picked.shares = routers
	case servicesErr == nil && fault.ClassOf(routersErr) == fault.FailedPrecondition && answer.has(ofServices):
		picked.shares = services
	default:
		return selection{}, cmp.Or(routersErr, servicesErr)
	}

	for i, share := range picked.shares {
		if share.labels["router"] != "" {
			picked.shares[i].metric = 1
		}
	}
	if len(picked.shares) == 0 {
		picked.expected = t.expected(s, answer)
	}
	var err error
	if picked.uncounted, err = t.uncountedByCRD(ctx, s, answer, len(routers) > 0, picked.shares); err != nil {
		return selection{}, err
	}

	if len(routers) == 0 && (len(picked.shares) > 0 || (answer.has(ofServices) && !answer.has(ofRouters))) {
		picked.cannotWake = "Traefik counts no request for a service that has no pods, and has no router metrics for this one: " + traefikCountRouters
	} else if slices.ContainsFunc(s.routes(), (*route.Route).IsIngress) {
		s.Evidence.Stepf("to wake an Ingress from zero, Traefik needs both addRoutersLabels and allowEmptyServices")
	}
	return picked, nil
}

// expected returns a pattern for the services that the subject would have.
func (traefik) expected(s *subject, answer *result) map[string]string {
	var names []string
	for _, b := range s.backends {
		if !s.shows(b.Route) {
			continue
		}
		for _, name := range traefikServices.Names(b) {
			if !strings.HasSuffix(name, nginxProvider) || (answer.has(nginxProvider) && s.countsCanary(name) && !strings.HasSuffix(name, nginxSplit)) {
				names = append(names, regexp.QuoteMeta(name))
			}
		}
		if b.Route.Kind == kinds.IngressRoute {
			names = append(names, crdRuleService(b))
		} else if !b.Route.IsIngress() {
			names = append(names, routerStart(b.Route)+".+")
		}
	}
	if slices.Sort(names); len(names) == 0 {
		return nil
	}
	return map[string]string{"service": strings.Join(slices.Compact(names), "|")}
}

func (t traefik) byService(ctx context.Context, s *subject, answer *result) (shares, error) {
	found, err := t.byRule(ctx, s, answer, ofServices)
	if err != nil {
		return nil, err
	}
	var sharedErr error
	services := seen[string]{}
	for _, b := range s.backendsAndPorts() {
		if b.Route.Canary && answer.has(nginxProvider) {
			return nil, fault.NoData("Traefik counts a canary under its primary Ingress: set object to that")
		}
		for _, name := range traefikServices.Names(b) {
			if !answer.has(ofServices+name) || !s.countsCanary(name) || !services.first(name) {
				continue
			}
			if copied, err := t.ofCopy(ctx, s, name); err != nil {
				return nil, err
			} else if copied {
				continue
			}
			err := t.checkService(ctx, s, b, name, answer)
			if shared, ok := errors.AsType[sharedService](err); ok && shared.hasRouters {
				sharedErr = err // Go on, because a later service may be shared and have no routers.
			} else if err != nil {
				return nil, err
			}
			for _, r := range answer.rows(ofServices + name) {
				found = found.with(r, 1, "Traefik's service for Service/"+b.Service().Name, t.shownService(s, b, name)...)
			}
		}
	}
	if len(found) == 0 && sharedErr == nil {
		return t.byCRDService(ctx, s, answer)
	}
	return found.once(), sharedErr
}

// ofCopy reports, beside ingress-nginx, whether a service is that of a route with Traefik's own class.
func (t traefik) ofCopy(ctx context.Context, s *subject, service string) (bool, error) {
	if !s.asPeer || strings.HasSuffix(service, nginxProvider) {
		return false, nil
	}
	others, err := t.sharingService(ctx, s, service)
	for _, other := range others {
		if served, err := s.mayServe(ctx, traefikName, other.Route); served || err != nil {
			return served, err
		}
	}
	return false, err
}

// shownService hides a service that is named after an Ingress which the caller may not see.
func (traefik) shownService(s *subject, b route.Backend, name string) []string {
	if strings.HasSuffix(name, nginxProvider) {
		return s.shown(b.Route, "service")
	}
	return []string{"service"}
}

func (t traefik) checkService(ctx context.Context, s *subject, b route.Backend, name string, answer *result) error {
	others, err := t.sharingService(ctx, s, name)
	if err != nil || len(others) == 0 {
		return err
	}
	advice := traefikRename
	if others[0].Service() == b.Service() {
		advice = fmt.Sprintf("both lead to Service/%s, so set object to that, or %s", b.Service().Name, traefikCountRouters)
	}
	hasRouter := func(b route.Backend) bool {
		prefixes, _ := routerPrefixes(ctx, s, b.Route) // With none, the service stays an error.
		return len(t.ingressRouters(s, b, answer, seen[string]{})) > 0 || len(crdRows(b.Route, answer, ofRouters)) > 0 ||
			slices.ContainsFunc(prefixes, func(prefix string) bool { return answer.has(prefixKey(ofRouters, prefix)) })
	}
	// An unrelated route's router may belong to another install of Traefik. It is enough only if the service is idle.
	hasRouters := hasRouter(b) || slices.ContainsFunc(others, hasRouter) || (idle(answer.rows(ofServices+name)) && answer.has(ofRouters))
	return sharedService{s.collidesWith(others[0].Route, traefikName, advice), hasRouters}
}

// sharingService returns the backends that are not the subject's, and lead to one of Traefik's services.
func (traefik) sharingService(ctx context.Context, s *subject, service string) ([]route.Backend, error) {
	switch {
	case strings.HasSuffix(service, gatewayProvider):
		return s.collisions(ctx, traefikName, traefikServices, service, kinds.HTTPRoute, kinds.GRPCRoute)
	case strings.HasSuffix(service, crdProvider):
		return s.collisions(ctx, traefikName, traefikServices, service, kinds.IngressRoute)
	case strings.HasSuffix(service, nginxProvider):
		return s.collisions(ctx, nginxName, traefikServices, service, kinds.Ingresses.GroupKind)
	}
	return s.collisions(ctx, traefikName, traefikServices, service, kinds.Ingresses.GroupKind)
}

func (t traefik) findCollisions(ctx context.Context, s *subject) error {
	for _, r := range s.routes() {
		prefixes, err := routerPrefixes(ctx, s, r)
		for _, ours := range prefixes {
			if err == nil {
				_, err = t.routesNamed(ctx, s, r, ours, func(theirs string) bool { return strings.HasPrefix(ours, theirs) || strings.HasPrefix(theirs, ours) })
			}
		}
		if err == nil {
			_, err = crdLookAlikes(ctx, s, r)
		}
		if err != nil {
			return err
		}
	}
	for _, b := range s.backendsAndPorts() {
		names := traefikServices.Names(b)
		if b.Route.Kind == kinds.IngressRoute {
			names = []string{crdService(b)}
		}
		for _, service := range names {
			if _, err := t.sharingService(ctx, s, service); err != nil {
				return err
			}
		}
	}
	_, err := ungrantedIngressRoutes(ctx, s)
	return err
}
