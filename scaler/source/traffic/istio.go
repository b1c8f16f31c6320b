package traffic

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/route"
)

// istio labels a request with its Service and its caller, never with a route. Up
// to three proxies report the same request.
type istio struct{}

const (
	istioName controllerName = "istio"

	istioNamespace, istioService           = "destination_service_namespace", "destination_service_name"
	istioCallerNamespace, istioCallerLabel = "source_workload_namespace", "source_workload"
	istioUnknown                           = "unknown"

	// partTCP has the callers whose connections to a Service carry data, and partTunnel those of them that only ztunnel sees.
	partTCP    part = "tcp"
	partTunnel part = "tunnel"
)

// istioIDs leaves out agentgateway's, which is not Envoy and has other metrics.
var istioIDs = []string{"istio.io/gateway-controller", "istio.io/ingress-controller", "istio.io/mesh-controller", "istio.io/unmanaged-gateway"}

// istioClusterHost is NAME.NAMESPACE, with any domain of a cluster.
var istioClusterHost = regexp.MustCompile(`^([^.]+)\.([^.:]+)(?:\.svc(?:\..*)?|\.global)?(?::\d+)?$`)

func (istio) description() description {
	return description{
		name: istioName, title: "Istio", classes: []string{"istio", "istio-waypoint"}, routes: route.Standard, byService: true, mesh: true,
		hasID: func(id string) bool { return slices.Contains(istioIDs, id) },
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
		counters:       []series{{name: "istio_requests_total"}},
		buckets:        []series{{name: "istio_request_duration_milliseconds_bucket"}},
		unitsPerSecond: 1000,
		labels:         []string{"reporter", istioNamespace, istioService, istioCallerNamespace, istioCallerLabel},
		names:          []string{istioNamespace, istioService},
		// The gRPC codes are the server's faults: UNKNOWN, DEADLINE_EXCEEDED, UNIMPLEMENTED, INTERNAL, UNAVAILABLE, DATA_LOSS.
		failed:           []config.LabelPattern{{Label: "response_code", Matches: "5.."}, {Label: "grpc_response_status", Matches: "2|4|1[2-5]"}},
		within:           func(namespaces string) []string { return []string{matching(istioNamespace, namespaces)} },
		heartbeat:        series{"istio_build", `component="proxy"`},
		separateGateways: true,
		twinPorts:        "15020|15090",
		probes: map[part]func(*query) string{
			partTCP:    func(q *query) string { return istioTCP(q, "", "") },
			partTunnel: func(q *query) string { return istioTCP(q, `reporter="source"`, " unless on(job,instance) "+q.beat()) },
		},
		howToScrape: "scrape /stats/prometheus on port 15020 or 15090 of its gateways, sidecars and waypoints",
	}
}

func istioTCP(q *query, matcher, unless string) string {
	metrics := []series{{name: "istio_tcp_connections_opened_total"}, {name: "istio_tcp_received_bytes_total"}}
	rising := union(func(selector string) string {
		return fmt.Sprintf("rate(%s[%s]) > 0", selector, model.Duration(max(q.window, 3*time.Minute)))
	}, q.selectors(metrics, matcher))
	return fmt.Sprintf("group by(%s)((%s)%s)", strings.Join(q.labels[1:], ","), rising, unless)
}

func (istio) keys(labels model.Metric) []string {
	return []string{string(labels[istioNamespace] + "/" + labels[istioService])}
}

func (istio) ownerOf(ctx context.Context, s *subject, _ *result, r *row) (owner, error) {
	switch namespace, name := string(r.labels[istioNamespace]), string(r.labels[istioService]); {
	case namespace == "" || name == "":
		return unknownForm, nil
	case strings.Contains(name, "."):
		// A ServiceEntry's host has the namespace of the ServiceEntry, and often a Service's name, as api.example.com does.
		if host := istioClusterHost.FindStringSubmatch(name); host == nil || !s.leadsTo(types.NamespacedName{Namespace: host[2], Name: host[1]}) {
			return nobody, nil
		}
		return notKubernetes, nil
	case namespace == istioUnknown || name == istioUnknown:
		return notKubernetes, nil
	case s.leadsTo(types.NamespacedName{Namespace: namespace, Name: name}):
		return someObject, nil
	default:
		if exists, err := route.HasService(ctx, s.Cluster, namespace, name); !exists {
			return noSuchObject, err
		}
		return someObject, nil
	}
}

// findCollisions picks from an empty result, because no search of pick depends on the rows.
func (i istio) findCollisions(ctx context.Context, s *subject) error {
	_, err := i.pick(ctx, s, &result{})
	return err
}

func (i istio) pick(ctx context.Context, s *subject, answer *result) (selection, error) {
	if s.route == nil {
		return i.ofService(s.service, answer, istioCallers{{}}), nil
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
		// Such a route has every caller of its parent, and their series also hold their direct calls to the backend.
		if to.Namespace != s.route.Namespace && slices.Contains(ours, istioCaller{}) {
			return selection{}, fault.NoData("Istio cannot tell the requests that %s sends to Service/%s from all other calls to it: set object to that Service, with its namespace, which needs a grant", s, to.Name)
		}
		if err := i.checkOnlyRoute(ctx, s, to, ours); err != nil {
			return selection{}, err
		}
		through := i.ofService(to, answer, ours)
		if len(through.shares) == 0 && ours.guessed() && !idle(answer.rows(to.String())) {
			return selection{}, fault.NoData("Service/%s has requests, but none from a workload %s, which farscale took for the gateway of %s: set object to the Service",
				to.Name, fault.Quote(ours[0].workload), s)
		}
		picked.shares = append(picked.shares, through.shares...)
		picked.cannotWake, picked.uncounted = cmp.Or(picked.cannotWake, through.cannotWake), cmp.Or(picked.uncounted, through.uncounted)
		picked.expected, picked.byCaller = through.expected, through.byCaller
	}
	return picked, nil
}

// ofService takes, for each caller, the reporter that sees the most of its requests. A gateway's requests bypass the
// waypoint, a caller outside the mesh has no proxy, and the Service's own proxies see nothing at zero replicas.
func (istio) ofService(service types.NamespacedName, answer *result, from istioCallers) selection {
	picked := selection{byCaller: istioCallerNamespace + ", " + istioCallerLabel}
	shown := []string{istioNamespace, istioService}
	if from[0].namespace != "" {
		shown = append(shown, istioCallerNamespace)
	}
	if from[0].workload != "" {
		shown = append(shown, istioCallerLabel)
	}
	var callers []istioCaller
	reports := map[istioCaller]map[model.LabelValue]shares{}
	canWake := false
	for _, r := range answer.rows(service.String()) {
		caller, reporter := callerOf(r.labels), r.labels["reporter"]
		if !from.overlap(caller) {
			continue
		}
		if reports[caller] == nil {
			callers, reports[caller] = append(callers, caller), map[model.LabelValue]shares{}
		}
		reports[caller][reporter] = shares{}.with(r, 1, fmt.Sprintf("a caller of Service/%s, as the %s reports it", service.Name, reporter), shown...)
		canWake = canWake || reporter != "destination"
	}

	// A destination that cannot identify a caller reports it as unknown, though the caller's own proxy reports it too.
	var unknown, unconfirmed shares
	for _, caller := range callers {
		by := reports[caller]
		best := busiest(by["source"], by["waypoint"], by["destination"], by[""])
		for _, report := range by {
			if len(best) > 0 && report[0].pods.missing() == 0 && report[0].pods[measured] > 0 && !report[0].idle() {
				best[0].vouched = true
			}
		}
		switch {
		case caller.workload == istioUnknown && len(by) == 1 && len(by["destination"]) > 0:
			unknown = append(unknown, best...)
		case len(by["destination"]) == 0:
			unconfirmed = append(unconfirmed, best...)
		default:
			picked.shares = append(picked.shares, best...)
		}
	}
	picked.shares = append(picked.shares, busiest(unconfirmed, unknown)...)

	if len(picked.shares) == 0 {
		picked.expected = map[string]string{istioNamespace: service.Namespace, istioService: service.Name}
	} else if !canWake {
		picked.cannotWake = "only the workload's own sidecars report its requests to Prometheus, and at zero replicas there are none"
	}
	// With a waypoint, ztunnel also sees connections whose requests are counted.
	byWaypoint := slices.ContainsFunc(answer.rows(service.String()), func(r *row) bool { return r.labels["reporter"] == "waypoint" })
	connections := probeKey{partTunnel, service.String()}
	if len(picked.shares) == 0 {
		connections.part = partTCP
	}
	if !byWaypoint && slices.ContainsFunc(answer.probesByKey[connections], func(c *model.Sample) bool {
		caller := callerOf(c.Metric)
		return from.overlap(caller) && reports[caller] == nil
	}) {
		picked.uncounted = fault.NoData("Service/%s has callers that Istio counts only as TCP: in ambient mode give it a waypoint, and with sidecars give its port the appProtocol http", service.Name)
	}
	return picked
}

// checkOnlyRoute fails if another route reaches the Service through the same gateway.
func (i istio) checkOnlyRoute(ctx context.Context, s *subject, service types.NamespacedName, ours istioCallers) error {
	others, err := s.collisions(ctx, istioName, route.ByService, service.String(), route.Standard...)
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
