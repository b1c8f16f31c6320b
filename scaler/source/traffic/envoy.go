package traffic

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/internal/route"
)

// envoy is Envoy Gateway, which makes an Envoy cluster for each rule, and sometimes
// one for each of a rule's backends. With mergeBackends, routes share one for each Service and port.
type envoy struct{}

const (
	envoyName controllerName = "envoy-gateway"

	envoyClusterLabel = "envoy_cluster_name"
	envoyMembers      = "envoy_cluster_membership_total"
)

var (
	envoyCluster = regexp.MustCompile(`^((?:http|grpc)route)/([^/]+/[^/]+)/rule/(\d{1,4})(?:/backend/(\d{1,4}))?$`)
	envoyMerged  = regexp.MustCompile(`^service/([^/]+/[^/]+)/(\d+)(?:/(http|grpc))?$`)
	// envoyBeside are the proxy's calls on behalf of a route, which are often named after it: to authorise a request, or to mirror it.
	envoyBeside = regexp.MustCompile(`^(securitypolicy|envoyextensionpolicy)/|/rule/\d+-mirror-\d+$`)
)

func (envoy) description() description {
	return description{
		name: envoyName, classes: []string{"eg", "envoy-gateway"}, routes: []schema.GroupKind{kinds.HTTPRoute, kinds.GRPCRoute},
		hasID: func(id string) bool { return strings.HasPrefix(id, "gateway.envoyproxy.io/") },
	}
}

func (envoy) exports() exports {
	return exports{
		// Unlike rq_total, this also has the 503s of a cluster that cannot be reached.
		counters:       []series{{name: "envoy_cluster_upstream_rq_xx"}},
		buckets:        []series{{name: "envoy_cluster_upstream_rq_time_bucket"}},
		unitsPerSecond: 1000,
		labels:         []string{envoyClusterLabel},
		only:           matching(envoyClusterLabel, "((http|grpc)route|service)/.+"),
		failed:         []config.LabelPattern{{Label: "envoy_response_code_class", Matches: "5"}},
		within: func(namespaces string) []string {
			return []string{matching(envoyClusterLabel, "[a-z]+/("+namespaces+")/.+")}
		},
		// envoy_server_live would also match a mesh's sidecars. Only kgateway has this cluster too.
		heartbeat:        series{envoyMembers, envoyClusterLabel + `="xds_cluster"`},
		notHeartbeat:     series{matchers: `__name__=~"envoy_cluster_(membership_total|upstream_rq_xx)",` + matching(envoyClusterLabel, "admin_port_cluster|kube_.+")},
		separateGateways: true,
		probes: map[part]func(*query) string{
			partUnlabelled: func(q *query) string {
				served := q.selector(series{}, `__name__=~"envoy_http_downstream_rq_xx(_total)?",envoy_response_code_class="2"`, `envoy_http_conn_manager_prefix=~"https?-[0-9]+"`)
				return fmt.Sprintf("count(%[1]s > %[1]s offset %[2]s or %[1]s > 0 unless %[1]s offset %[2]s) unless count(%[3]s)", served, q.span(), q.anyCounter(q.only))
			},
		},
		howToScrape: "scrape /stats/prometheus on port 19001 of its proxy pods",
	}
}

func (envoy) keys(labels model.Metric) []string {
	cluster := string(labels[envoyClusterLabel])
	if name := envoyCluster.FindStringSubmatch(cluster); name != nil {
		return []string{name[1] + "/" + name[2]}
	}
	if name := envoyMerged.FindStringSubmatch(cluster); name != nil {
		return []string{"service/" + name[1]}
	}
	return nil
}

func (envoy) ownerOf(ctx context.Context, s *subject, _ *result, r *row) (owner, error) {
	cluster := string(r.labels[envoyClusterLabel])
	if name := envoyCluster.FindStringSubmatch(cluster); name != nil {
		kind := map[string]schema.GroupKind{"httproute": kinds.HTTPRoute, "grpcroute": kinds.GRPCRoute}[name[1]]
		return ownerIf(route.ByRoute.Has(ctx, s.Cluster, name[2:3], nil, kind))
	}
	if name := envoyMerged.FindStringSubmatch(cluster); name != nil {
		return ownerIf(route.ByService.Has(ctx, s.Cluster, name[1:2], nil, kinds.HTTPRoute, kinds.GRPCRoute))
	}
	if envoyBeside.MatchString(cluster) {
		return nobody, nil
	}
	if strings.Contains(cluster, "route") || strings.HasPrefix(cluster, "service/") {
		return unknownForm, nil
	}
	// The proxy also has clusters for its own calls, under any name. partUnlabelled tells when no route has one.
	return notKubernetes, nil
}

func (e envoy) findCollisions(ctx context.Context, s *subject) error {
	for _, b := range s.backends {
		if _, err := e.sharing(ctx, s, b); err != nil {
			return err
		}
	}
	return nil
}

// sharing returns the other backends that lead to a backend's Service.
func (envoy) sharing(ctx context.Context, s *subject, b route.Backend) ([]route.Backend, error) {
	return s.collisions(ctx, envoyName, route.ByService, b.Service().String(), kinds.HTTPRoute, kinds.GRPCRoute)
}

func envoyKey(r *route.Route) string {
	return strings.ToLower(r.Kind.Kind) + "/" + r.Namespace + "/" + r.Name
}

// backendOf returns the rule that a row of a route is named after, with any backend.
func (envoy) backendOf(r *route.Route, row *row) route.Backend {
	name := envoyCluster.FindStringSubmatch(string(row.labels[envoyClusterLabel]))
	return route.Backend{Route: r, Rule: indexIn(name[3]), Index: indexIn(name[4])}
}

func (e envoy) pick(ctx context.Context, s *subject, answer *result) (selection, error) {
	if answer.found(partUnlabelled) {
		return selection{}, fault.NoData("Envoy Gateway serves requests, but no series of envoy_cluster_upstream_rq_xx names a route or a Service: keep that metric in the scrape, and leave clusterStatName unset in the EnvoyProxy")
	}
	merged, err := e.pickMerged(ctx, s, answer)
	if err != nil {
		return selection{}, err
	}
	picked := selection{shares: merged, cannotWake: "Envoy Gateway answers by itself for a backend that has no pods, and counts those requests for no route"}
	for _, r := range s.routes() {
		key := envoyKey(r)
		if strings.Contains(r.Name, ".") && !answer.has(key) && len(merged) == 0 {
			if served, err := s.mayServe(ctx, envoyName, r); err != nil {
				return selection{}, err
			} else if served {
				return selection{}, fault.NoData("Envoy cuts names at the first dot, so %s has no series of its own: rename it without dots", s.describe(r))
			}
		}
		if !answer.has(key) && s.shows(r) {
			picked.expected = map[string]string{envoyClusterLabel: regexp.QuoteMeta(key) + "/rule/.+"}
		}
		for _, row := range answer.rows(key) {
			b, fraction := e.backendOf(r, row), 0.0
			if b.Index == route.None {
				if fraction, err = s.fractionOfRule(r, b.Rule, envoyName); err != nil {
					return selection{}, err
				}
			} else if s.includes(b) {
				fraction = 1
			}
			if fraction > 0 {
				picked.shares = picked.shares.with(row, fraction, s.describeRule(r, b.Rule), s.shown(r, envoyClusterLabel)...)
			}
		}
		if r.Kind == kinds.GRPCRoute && s.measure == failures {
			s.Evidence.Warn("GRPCStatusNotCounted", "Envoy Gateway's metrics have no gRPC status, and a failed call is HTTP 200, so only the proxy's own 5xx count",
				"scale on the server's gRPC metrics, with source: prometheus")
		}
	}
	return picked, nil
}

// pickMerged returns the clusters of mergeBackends. A backend that has a cluster of its own is not merged.
func (e envoy) pickMerged(ctx context.Context, s *subject, answer *result) (shares, error) {
	unmerged := func(b route.Backend) bool {
		return slices.ContainsFunc(answer.rows(envoyKey(b.Route)), func(r *row) bool {
			own := e.backendOf(b.Route, r)
			return own.Rule == b.Rule && (own.Index == route.None || own.Index == b.Index)
		})
	}
	var found shares
	for _, b := range s.backends {
		for _, r := range answer.rows("service/" + b.Service().String()) {
			name := envoyMerged.FindStringSubmatch(string(r.labels[envoyClusterLabel]))
			fits := func(b route.Backend) bool {
				return b.Ref().Port == name[2] && (name[3] != "grpc" || b.Route.Kind == kinds.GRPCRoute)
			}
			if !fits(b) && s.route != nil {
				continue
			}
			others, err := e.sharing(ctx, s, b)
			if err != nil {
				return nil, err
			}
			switch others = slices.DeleteFunc(slices.Clone(others), func(other route.Backend) bool { return !fits(other) || unmerged(other) }); {
			case len(others) == 0 || r.idle():
				found = found.with(r, 1, "the merged cluster of Service/"+b.Service().Name, envoyClusterLabel)
			case !unmerged(b):
				return nil, s.collidesWith(others[0].Route, envoyName, fmt.Sprintf("mergeBackends gives both one cluster, so set object to Service/%s", b.Service().Name))
			}
		}
	}
	return found.once(), nil
}

// indexIn reads the digits that a pattern matched, if it did.
func indexIn(digits string) int {
	index, err := strconv.Atoi(digits)
	if err != nil {
		return route.None
	}
	return index
}
