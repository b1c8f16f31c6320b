package traffic

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/internal/route"
)

// envoy is Envoy Gateway, which makes an Envoy cluster for each rule, and sometimes
// one for each of a rule's backends.
type envoy struct{}

const (
	envoyName controllerName = "envoy-gateway"

	envoyClusterLabel = "envoy_cluster_name"
	// envoyResponses also has the 503s of a cluster that cannot be reached, unlike rq_total.
	envoyResponses = "envoy_cluster_upstream_rq_xx"
	envoyRoutes    = envoyClusterLabel + `=~"(http|grpc)route/.+"`
)

var envoyCluster = regexp.MustCompile(`^((?:http|grpc)route/[^/]+/[^/]+)/rule/(\d{1,4})(?:/backend/(\d{1,4}))?$`)

func (envoy) description() description {
	return description{
		name: envoyName, classes: []string{"eg", "envoy-gateway"}, routes: []schema.GroupKind{kinds.HTTPRoute, kinds.GRPCRoute},
		hasID: func(id string) bool { return strings.HasPrefix(id, "gateway.envoyproxy.io/") },
	}
}

// findCollisions has nothing to find, because a cluster's name identifies its route.
func (envoy) findCollisions(context.Context, *subject) error { return nil }

func (envoy) exports() exports {
	return exports{
		counters:       []string{envoyResponses},
		buckets:        []string{"envoy_cluster_upstream_rq_time_bucket"},
		unitsPerSecond: 1000,
		labels:         []string{envoyClusterLabel},
		only:           envoyRoutes,
		failed:         []string{`envoy_response_code_class="5"`},
		within: func(namespaces string) []string {
			return []string{fmt.Sprintf(`%s=~"[a-z]+/(%s)/.+"`, envoyClusterLabel, namespaces)}
		},
		// Only Envoy Gateway's proxies have this cluster. envoy_server_live would also match a mesh's sidecars.
		heartbeat: series{"envoy_cluster_membership_total", envoyClusterLabel + `="xds_cluster"`},
		probes: map[part]func(*query) string{
			partUnlabelled: func(q *query) string {
				served := q.selector("envoy_http_downstream_rq_xx", `envoy_response_code_class="2"`, `envoy_http_conn_manager_prefix=~"https?-[0-9]+"`)
				return fmt.Sprintf("sum(rate(%[1]s[%[3]s])) > 0 unless count(count_over_time(%[2]s[%[3]s]))", served, q.selector(envoyResponses, envoyRoutes), q.span())
			},
		},
		howToScrape: "scrape /stats/prometheus on port 19001 of its proxy pods",
	}
}

func (envoy) keys(labels model.Metric) []string {
	if name := envoyCluster.FindStringSubmatch(string(labels[envoyClusterLabel])); name != nil {
		return []string{name[1]}
	}
	return nil
}

func (envoy) pick(ctx context.Context, s *subject, answer *result) (selection, error) {
	if _, found := answer.number(partUnlabelled); found {
		return selection{}, fault.NoData("Envoy Gateway serves requests, but no series of %s names a route: keep that metric in the scrape, and leave clusterStatName and mergeBackends unset in the EnvoyProxy", envoyResponses)
	}
	picked := selection{cannotWake: "Envoy Gateway answers by itself for a backend that has no pods, and counts those requests for no route"}
	for _, r := range s.routes() {
		key := strings.ToLower(r.Kind.Kind) + "/" + r.Namespace + "/" + r.Name
		if strings.Contains(r.Name, ".") && !answer.has(key) {
			if served, err := s.mayServe(ctx, envoyName, r); err != nil {
				return selection{}, err
			} else if served {
				return selection{}, fault.NoData("Envoy cuts names at the first dot, so %s has no series of its own: rename it without dots", s.describe(r))
			}
		}
		for _, row := range answer.rows(key) {
			name := envoyCluster.FindStringSubmatch(string(row.labels[envoyClusterLabel]))
			b := route.Backend{Route: r, Rule: indexIn(name[2]), Index: indexIn(name[3])}
			fraction := 0.0
			if b.Index == route.None {
				var err error
				if fraction, err = s.fractionOfRule(r, b.Rule, envoyName); err != nil {
					return selection{}, err
				}
			} else if s.includes(b) {
				fraction = 1
			}
			if fraction > 0 {
				picked.shares = picked.shares.with(row, fraction, s.describeRule(r, b.Rule))
			}
		}
		if r.Kind == kinds.GRPCRoute && s.measure == failures {
			s.Evidence.Warn("GRPCStatusNotCounted", "Envoy Gateway's metrics have no gRPC status, and a failed call is HTTP 200, so only the proxy's own 5xx count",
				"scale on the server's gRPC metrics, with source: prometheus")
		}
	}
	return picked, nil
}

// indexIn reads the digits that a pattern matched, if it did.
func indexIn(digits string) int {
	index, err := strconv.Atoi(digits)
	if err != nil {
		return route.None
	}
	return index
}
