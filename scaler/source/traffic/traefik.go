package traffic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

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
		name: traefikName, classes: []string{"traefik"}, routes: route.Kinds, replaces: nginxName,
		hasID: func(id string) bool { return strings.HasPrefix(id, "traefik.io/") },
	}
}

func (traefik) exports() exports {
	return exports{
		counters:       []string{traefikServiceRequests, traefikRouterRequests},
		buckets:        []string{"traefik_service_request_duration_seconds_bucket", "traefik_router_request_duration_seconds_bucket"},
		unitsPerSecond: 1,
		labels:         []string{"router", "service", "exported_service"},
		// For a gRPC call, code is its status. 2 is left out, because Traefik also writes 2
		// when the status came in a trailer, as it does for a successful call.
		failed: []string{`code=~"5..|4|1[2-5]"`},
		within: func(namespaces string) []string {
			pattern := "(.+-)?(" + strings.ReplaceAll(namespaces, "-", "-*") + "|default)-.+"
			return []string{fmt.Sprintf(`exported_service=~%q`, pattern), fmt.Sprintf(`exported_service="",service=~%q`, pattern)}
		},
		heartbeat: series{name: "traefik_config_reloads_total"},
		probes: map[part]func(*query) string{
			partUnlabelled: func(q *query) string {
				return fmt.Sprintf("sum(rate(%[1]s[%[4]s])) > 0 unless count(count_over_time(%[2]s[%[4]s])) unless count(count_over_time(%[3]s[%[4]s]))",
					q.selector("traefik_entrypoint_requests_total", `code=~"2.."`), q.selector(traefikServiceRequests), q.selector(traefikRouterRequests), q.span())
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
	if name, ok := parseRuleName(cmp.Or(string(labels["router"]), service)); ok {
		for _, prefix := range name.prefixes {
			keys = append(keys, prefixKey(family, prefix))
		}
	}
	return keys
}

// sharedService is the fault of a service whose series hold other routes' requests.
type sharedService struct {
	error
	// hasRouters says that the routers' series can be trusted to split them.
	hasRouters bool
}

func (e sharedService) Unwrap() error { return e.error }

func (t traefik) pick(ctx context.Context, s *subject, answer *result) (selection, error) {
	if _, found := answer.number(partUnlabelled); found {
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

	if len(routers) == 0 && (len(picked.shares) > 0 || (answer.has(ofServices) && !answer.has(ofRouters))) {
		picked.cannotWake = "Traefik counts no request for a service that has no pods, and has no router metrics for this one: " + traefikCountRouters
	} else if slices.ContainsFunc(s.routes(), (*route.Route).IsIngress) {
		s.Evidence.Stepf("to wake an Ingress from zero, Traefik needs both addRoutersLabels and allowEmptyServices")
	}
	return picked, nil
}

func (t traefik) byRouter(ctx context.Context, s *subject, answer *result) (shares, error) {
	found, err := t.byRule(ctx, s, answer, ofRouters)
	if err != nil {
		return nil, err
	}
	for _, b := range s.backends {
		for _, r := range t.ingressRouters(b, answer) {
			others, err := t.sharingService(ctx, s, originalLabel(r.labels, "service"))
			if err != nil {
				return nil, err
			}
			for _, other := range others {
				if router, _ := traefikIngressNames(other); isIngressRouter(string(r.labels["router"]), router) {
					return nil, s.collidesWith(other.Route, traefikName, traefikRename)
				}
			}
			found = found.with(r, 1, "the router of "+s.describe(b.Route)+" to Service/"+b.Service().Name)
		}
	}
	return found, nil
}

// ingressRouters finds them by their service, whose name is exact.
func (traefik) ingressRouters(b route.Backend, answer *result) []*row {
	if !b.Route.IsIngress() {
		return nil
	}
	router, service := traefikIngressNames(b)
	if router == "" {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(answer.rows(ofRouters+service)), func(r *row) bool { return !isIngressRouter(string(r.labels["router"]), router) })
}

// byRule returns the rows of a family that are named after a Gateway API rule.
func (t traefik) byRule(ctx context.Context, s *subject, answer *result, family string) (shares, error) {
	var found shares
	for _, r := range s.routes() {
		for _, prefix := range routerPrefixes(r) {
			for _, row := range answer.rows(prefixKey(family, prefix)) {
				name, _ := parseRuleName(cmp.Or(string(row.labels["router"]), originalLabel(row.labels, "service")))
				fraction, err := t.fractionOf(s, r, name)
				if err == nil && fraction > 0 {
					err = t.checkRouter(ctx, s, r, prefix, name)
					found = found.with(row, fraction, s.describeRule(r, name.rule))
				}
				if err != nil {
					return nil, err
				}
			}
		}
	}
	return found, nil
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

// checkRouter fails if a router's name, which begins with r's prefix ours, can belong to another route too.
func (t traefik) checkRouter(ctx context.Context, s *subject, r *route.Route, ours string, name ruleName) error {
	others, err := t.similarRoutes(ctx, s, r, ours)
	for _, prefix := range name.prefixes {
		for _, other := range others {
			if slices.Contains(routerPrefixes(other.Route), prefix) {
				return s.collidesWith(other.Route, traefikName, traefikRename)
			}
		}
	}
	return err
}

// similarRoutes finds the other routes whose routers' names can begin with r's prefix ours.
func (traefik) similarRoutes(ctx context.Context, s *subject, r *route.Route, ours string) ([]route.Backend, error) {
	similar := func(theirs string) bool { return strings.HasPrefix(ours, theirs) || strings.HasPrefix(theirs, ours) }
	key, _, _ := strings.Cut(ours, entryPointMark)
	return traefikRouters.Find(ctx, s.Cluster, key, func(b route.Backend) (bool, error) {
		return !b.Route.Is(r) && slices.ContainsFunc(routerPrefixes(b.Route), similar), nil
	}, r.Kind)
}

func (t traefik) byService(ctx context.Context, s *subject, answer *result) (shares, error) {
	found, err := t.byRule(ctx, s, answer, ofServices)
	if err != nil {
		return nil, err
	}
	var sharedErr error
	for _, b := range s.backends {
		if b.Route.Canary && answer.has(nginxProvider) {
			return nil, fault.NoData("Traefik counts a canary under its primary Ingress: set object to that")
		}
		for _, name := range traefikServices.Names(b) {
			// A canary's requests are the primary Ingress's, but not its Service's.
			if !answer.has(ofServices+name) || (s.route == nil && strings.HasSuffix(name, nginxCanary)) {
				continue
			}
			err := t.checkService(ctx, s, b, name, answer)
			if shared, ok := errors.AsType[sharedService](err); ok && shared.hasRouters {
				sharedErr = err // Go on, because a later service may be shared and have no routers.
			} else if err != nil {
				return nil, err
			}
			for _, r := range answer.rows(ofServices + name) {
				found = found.with(r, 1, "Traefik's service for Service/"+b.Service().Name)
			}
		}
	}
	return found, sharedErr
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
		return len(t.ingressRouters(b, answer)) > 0 || slices.ContainsFunc(routerPrefixes(b.Route), func(prefix string) bool { return answer.has(prefixKey(ofRouters, prefix)) })
	}
	// An unrelated route's router may belong to another install of Traefik. It is enough only if the service is idle.
	idle := !slices.ContainsFunc(answer.rows(ofServices+name), func(r *row) bool { return !r.idle() })
	hasRouters := hasRouter(b) || slices.ContainsFunc(others, hasRouter) || (idle && answer.has(ofRouters))
	return sharedService{s.collidesWith(others[0].Route, traefikName, advice), hasRouters}
}

// sharingService returns the backends that are not the subject's, and lead to one of Traefik's services.
func (traefik) sharingService(ctx context.Context, s *subject, service string) ([]route.Backend, error) {
	switch {
	case strings.HasSuffix(service, gatewayProvider):
		return s.collisions(ctx, traefikName, traefikServices, service, kinds.HTTPRoute, kinds.GRPCRoute)
	case strings.HasSuffix(service, nginxProvider):
		return s.collisions(ctx, nginxName, traefikServices, service, kinds.Ingresses.GroupKind)
	}
	return s.collisions(ctx, traefikName, traefikServices, service, kinds.Ingresses.GroupKind)
}

func (t traefik) findCollisions(ctx context.Context, s *subject) error {
	for _, r := range s.routes() {
		for _, prefix := range routerPrefixes(r) {
			if _, err := t.similarRoutes(ctx, s, r, prefix); err != nil {
				return err
			}
		}
	}
	for _, b := range s.backends {
		for _, service := range traefikServices.Names(b) {
			if _, err := t.sharingService(ctx, s, service); err != nil {
				return err
			}
		}
	}
	return nil
}
