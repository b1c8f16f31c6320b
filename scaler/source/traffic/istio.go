package traffic

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/route"
)

// istio labels a request with its Service and its caller, never with a route. Up
// to three proxies report the same request.
type istio struct{}

const istioName controllerName = "istio"

func (istio) description() description {
	return description{
		name: istioName, title: "Istio", classes: []string{"istio", "istio-waypoint"}, routes: route.Kinds, mesh: true,
		hasID: func(id string) bool { return strings.HasPrefix(id, "istio.io/") },
		// Until a mesh has written the route's status, assume Istio, the only mesh that farscale can read.
		servesParent: func(r *route.Route) bool { return r.InMesh() && len(r.AcceptedBy) == 0 },
		overlap: func(s *subject) string {
			if s.route == nil || s.route.InMesh() {
				return "whose requests Istio may count too"
			}
			return ""
		},
	}
}

func (istio) exports() exports {
	return exports{
		counters:       []string{"istio_requests_total"},
		buckets:        []string{"istio_request_duration_milliseconds_bucket"},
		unitsPerSecond: 1000,
		labels:         []string{"reporter", "destination_service_namespace", "destination_service_name", "source_workload_namespace", "source_workload"},
		// The gRPC codes are the server's faults: UNKNOWN, DEADLINE_EXCEEDED, UNIMPLEMENTED, INTERNAL, UNAVAILABLE, DATA_LOSS.
		failed: []string{`response_code=~"5.."`, `grpc_response_status=~"2|4|1[2-5]"`},
		within: func(namespaces string) []string {
			return []string{fmt.Sprintf(`destination_service_namespace=~%q`, namespaces)}
		},
		heartbeat:   series{"istio_build", `component="proxy"`},
		howToScrape: "scrape /stats/prometheus on port 15020 or 15090 of its gateways, sidecars and waypoints",
	}
}

func (istio) keys(labels model.Metric) []string {
	return []string{string(labels["reporter"] + "/" + labels["destination_service_namespace"] + "/" + labels["destination_service_name"])}
}

// findCollisions picks from an empty result, because no search of pick depends on the rows.
func (i istio) findCollisions(ctx context.Context, s *subject) error {
	_, err := i.pick(ctx, s, &result{})
	return err
}

func (i istio) pick(ctx context.Context, s *subject, answer *result) (selection, error) {
	if s.route == nil {
		return i.ofService(s.service, answer, func(*row) bool { return true }), nil
	}
	ours, err := i.callersOf(ctx, s, s.route)
	if err != nil {
		return selection{}, err
	}
	if len(ours) == 0 {
		return selection{}, fault.NoData("farscale cannot tell which of Istio's gateways serves %s: correct its parentRefs, or set object to its Service", s)
	}
	var services []types.NamespacedName
	for _, b := range s.backends {
		if to := b.Service(); to.Name != "" && !slices.Contains(services, to) {
			services = append(services, to)
		}
	}
	if len(services) == 0 {
		return selection{}, fault.NoData("Istio counts requests by Service, and %s leads to none: give it a backend, with a ReferenceGrant if that is in another namespace", s)
	}

	var picked selection
	for _, to := range services {
		if err := i.checkOnlyRoute(ctx, s, to, ours); err != nil {
			return selection{}, err
		}
		through := i.ofService(to, answer, ours.sent)
		if len(through.shares) == 0 && ours.guessed() && !i.ofService(to, answer, func(*row) bool { return true }).shares.total().idle() {
			return selection{}, fault.NoData("Service/%s has requests, but none from a workload %s, which farscale took for the gateway of %s: set object to the Service",
				to.Name, fault.Quote(ours[0].workload), s)
		}
		picked.shares = append(picked.shares, through.shares...)
		picked.cannotWake = cmp.Or(picked.cannotWake, through.cannotWake)
	}
	return picked, nil
}

// ofService uses only the reporter that sees the most requests. The callers' proxies miss
// callers outside the mesh, and the Service's own proxies see nothing at zero replicas.
func (istio) ofService(service types.NamespacedName, answer *result, keep func(*row) bool) selection {
	reportedBy := func(reporter string) shares {
		var seen shares
		name := fmt.Sprintf("a caller of Service/%s, as the %s reports it", service.Name, reporter)
		for _, r := range answer.rows(reporter + "/" + service.String()) {
			if keep(r) {
				seen = append(seen, share{r, 1, name})
			}
		}
		return seen
	}
	callers, waypoint, pods := reportedBy("source"), reportedBy("waypoint"), reportedBy("destination")
	picked := selection{shares: busiest(callers, waypoint, pods)}
	if len(pods) > 0 && len(callers)+len(waypoint) == 0 {
		picked.cannotWake = "only the workload's own sidecars report its requests to Prometheus, and at zero replicas there are none"
	}
	return picked
}

// istioCaller is the workload through which a route's requests come. An empty field
// stands for any.
type istioCaller struct {
	namespace, workload string
	// guess says that the name is only a convention.
	guess bool
}

type istioCallers []istioCaller

func (istio) callersOf(ctx context.Context, s *subject, r *route.Route) (istioCallers, error) {
	switch {
	case r.IsIngress():
		return istioCallers{{workload: "istio-ingressgateway", guess: true}}, nil
	case r.InMesh():
		return istioCallers{{}}, nil
	}
	gateways, err := route.Gateways(ctx, s.Cluster, r)
	var all istioCallers
	for _, g := range gateways {
		if g.Hostname == "" {
			all = append(all, istioCaller{namespace: g.Namespace, workload: cmp.Or(g.Deployment, g.Name+"-"+g.Class)})
		} else {
			name, _, _ := strings.Cut(g.Hostname, ".")
			all = append(all, istioCaller{workload: name, guess: true})
		}
	}
	return all, err
}

func (all istioCallers) overlap(other istioCaller) bool {
	same := func(a, b string) bool { return a == b || a == "" || b == "" }
	return slices.ContainsFunc(all, func(c istioCaller) bool {
		return same(c.namespace, other.namespace) && same(c.workload, other.workload)
	})
}

func (all istioCallers) sent(r *row) bool {
	const unknown = "unknown" // Istio's own word. An empty label would match every workload.
	return all.overlap(istioCaller{
		namespace: string(cmp.Or(r.labels["source_workload_namespace"], unknown)),
		workload:  string(cmp.Or(r.labels["source_workload"], unknown)),
	})
}

func (all istioCallers) guessed() bool {
	return slices.ContainsFunc(all, func(c istioCaller) bool { return c.guess })
}

// checkOnlyRoute fails if another route reaches the Service through the same gateway.
func (i istio) checkOnlyRoute(ctx context.Context, s *subject, service types.NamespacedName, ours istioCallers) error {
	others, err := s.collisions(ctx, istioName, route.ByService, service.String(), route.Kinds...)
	if err != nil {
		return err
	}
	for _, other := range others {
		if other.Route.InMesh() && !s.route.InMesh() {
			continue // It routes calls that pass no gateway.
		}
		theirs, err := i.callersOf(ctx, s, other.Route)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(theirs, ours.overlap) {
			return s.collidesWith(other.Route, istioName, fmt.Sprintf("both lead to Service/%s, so set object to that", service.Name))
		}
	}
	return nil
}
