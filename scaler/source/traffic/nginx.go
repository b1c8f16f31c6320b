package traffic

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/internal/route"
)

// nginx labels each request with its Ingress and Service, by their exact names.
// A canary's requests carry the primary's names, and a canary label.
type nginx struct{}

const (
	nginxName controllerName = "ingress-nginx"

	// partAnyHost shows that series have no host label, and so that every host is counted.
	partAnyHost part = "any_host"
	// partInstalls has a series for each class of ingress-nginx that is scraped.
	partInstalls part = "installs"

	nginxCountAllHosts = "start ingress-nginx with --metrics-per-host=false, or --metrics-per-undefined-host=true"
)

func (nginx) description() description {
	return description{
		name: nginxName, classes: []string{"nginx"}, routes: []schema.GroupKind{kinds.Ingresses.GroupKind},
		// A second install gets an id of its own, which usually contains the name.
		hasID: func(id string) bool { return strings.Contains(id, "ingress-nginx") },
	}
}

func (nginx) exports() exports {
	return exports{
		counters:       []series{{name: "nginx_ingress_controller_requests"}},
		buckets:        []series{{name: "nginx_ingress_controller_request_duration_seconds_bucket"}},
		unitsPerSecond: 1,
		labels:         []string{"namespace", "ingress", "service", "canary"},
		namespaceLabel: "namespace",
		only:           `ingress!=""`,
		failed:         []config.LabelPattern{{Label: "status", Matches: "5.."}},
		within:         func(namespaces string) []string { return matchOriginal("namespace", namespaces) },
		heartbeat:      series{name: "nginx_ingress_controller_config_last_reload_successful"},
		probes: map[part]func(*query) string{
			partPeer: peerProbe, partTakenOver: takenOverProbe,
			partAnyHost: func(q *query) string { return fmt.Sprintf("count(%s)", q.anyCounter(`host=""`)) },
			// The default backend has no Ingress either, but answers 404.
			partUnlabelled: func(q *query) string {
				return fmt.Sprintf("count(%s) unless count(%s)", q.anyCounter(`ingress="",status=~"2.."`), q.anyCounter(q.only))
			},
			partInstalls: func(q *query) string {
				return fmt.Sprintf("count by(controller_class)(%s)", q.samples())
			},
		},
		howToScrape: "start it with --enable-metrics=true (chart: controller.metrics.enabled) and scrape its port 10254, or set controller: traefik if Traefik has taken over its class",
	}
}

func (nginx) keys(labels model.Metric) []string {
	if labels["ingress"] == "" {
		return nil
	}
	namespace := originalLabel(labels, "namespace")
	ingress := "ingress/" + namespace + "/" + string(labels["ingress"])
	if canary := string(labels["canary"]); canary != "" && canary != "-" {
		return []string{ingress, "canary/" + canary}
	}
	return []string{ingress, "service/" + namespace + "/" + originalLabel(labels, "service")}
}

func (nginx) ownerOf(ctx context.Context, s *subject, _ *result, r *row) (owner, error) {
	if r.labels["ingress"] == "" {
		return nobody, nil
	}
	return ownerIf(route.ByRoute.Has(ctx, s.Cluster, []string{originalLabel(r.labels, "namespace") + "/" + string(r.labels["ingress"])}, nil, kinds.Ingresses.GroupKind))
}

var nginxCanaries = route.Index{ID: "nginx canary", Names: func(b route.Backend) []string {
	if !b.Route.Canary || b.Service().Name == "" {
		return nil
	}
	return []string{b.Route.Namespace + "-" + b.Service().Name + "-" + b.Ref().Port}
}}

// findCollisions fails if another canary has the same label as one of the subject's.
func (nginx) findCollisions(ctx context.Context, s *subject) error {
	for _, b := range s.backends {
		for _, canary := range nginxCanaries.Names(b) {
			if others, err := s.collisions(ctx, nginxName, nginxCanaries, canary, kinds.Ingresses.GroupKind); err != nil {
				return err
			} else if len(others) > 0 {
				return s.collidesWith(others[0].Route, nginxName, "set object to the canary's Service if they share it, or else rename that Service")
			}
		}
	}
	return nil
}

// pick counts a canary's requests for its primary Ingress too, because a Rollout at full canary weight is not idle.
func (n nginx) pick(ctx context.Context, s *subject, answer *result) (selection, error) {
	if err := n.findCollisions(ctx, s); err != nil {
		return selection{}, err
	}
	if answer.found(partUnlabelled) {
		return selection{}, fault.NoData("ingress-nginx serves requests, but no series names an Ingress: keep the label ingress in the scrape")
	}
	key, shown := "service/"+s.service.String(), []string{"namespace", "service", "canary"}
	if s.route != nil {
		key, shown = "ingress/"+s.route.Namespace+"/"+s.route.Name, []string{"namespace", "ingress"}
	}
	var picked selection
	if !answer.has(key) {
		picked.expected = map[string]string{"namespace": s.Namespace, shown[1]: regexp.QuoteMeta(s.object.Name)}
	}
	for _, r := range answer.rows(key) {
		name := fmt.Sprintf("%s to Service/%s", s, originalLabel(r.labels, "service"))
		if s.route == nil {
			ingress := &route.Route{Kind: kinds.Ingresses.GroupKind}
			ingress.Namespace, ingress.Name = s.service.Namespace, string(r.labels["ingress"])
			name = s.describe(ingress)
		} else if len(r.labels["canary"]) > len("-") {
			name = s.String() + " to its canary"
		}
		picked.shares = picked.shares.with(r, 1, name, shown...)
	}

	for _, b := range s.backends {
		for _, canary := range nginxCanaries.Names(b) {
			for _, r := range answer.rows("canary/" + canary) {
				picked.shares = picked.shares.with(r, 1, s.describe(b.Route)+", as a canary", "canary")
			}
		}
	}
	picked.shares = picked.shares.once()
	if !slices.ContainsFunc(s.routes(), func(r *route.Route) bool { return !r.Canary }) {
		picked.cannotWake = "ingress-nginx sends no request to a canary that has no pods"
	}

	if err := n.checkHosts(s, answer, picked.shares); err != nil || len(picked.shares) > 0 {
		return picked, err
	}
	return picked, n.checkInstall(ctx, s, answer)
}

// checkHosts guards against a default of ingress-nginx: it counts a request only if
// some Ingress spells out its host.
func (nginx) checkHosts(s *subject, answer *result, picked shares) error {
	wildcards, counted := 0, len(picked) > 0
	for _, b := range s.backends {
		if host := b.Route.Rules[b.Rule].Host; host == "" || strings.HasPrefix(host, "*") {
			wildcards++
		}
	}
	if answer.found(partAnyHost) || wildcards == 0 || (counted && wildcards == len(s.backends)) {
		return nil
	}
	if !counted {
		return fault.NoData("%s has no series, and ingress-nginx by default counts no request to a wildcard host or a rule without one: name the host, or %s and send a request",
			s, nginxCountAllHosts)
	}
	// With --metrics-per-undefined-host these hosts do count. Nothing shows that flag, so only a zero is refused.
	if picked.total().idle() {
		return fault.NoData("the named hosts of %s are idle, but ingress-nginx by default counts no request to its wildcard hosts or rules without one: name those hosts, or start ingress-nginx with --metrics-per-host=false", s)
	}
	s.Evidence.Warn("HostNotCounted", "ingress-nginx by default counts no request to a wildcard host, or to a rule without a host", nginxCountAllHosts)
	return nil
}

// checkInstall fails if Prometheus scrapes only another install of ingress-nginx than the subject's.
func (nginx) checkInstall(ctx context.Context, s *subject, answer *result) error {
	for _, r := range s.routes() {
		class, err := route.IngressClass(ctx, s.Cluster, r)
		if err != nil {
			return err
		}
		p, installs := s.identify(class).provider, answer.probes[partInstalls]
		if p != nil && p.describe().name == nginxName && class.Controller != "" && len(installs) > 0 && !slices.ContainsFunc(installs, func(install *model.Sample) bool {
			id := string(install.Metric["controller_class"])
			return id == class.Controller || !strings.Contains(id, "/") // Before 1.0, the label had the class's name.
		}) {
			return fault.NoData("Prometheus scrapes an ingress-nginx, but not the one of class %s (%s): switch its metrics on, and scrape it too", fault.Quote(class.Name), fault.Quote(class.Controller))
		}
	}
	return nil
}
