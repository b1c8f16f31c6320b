package traffic

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/internal/route"
	"github.com/farscale/farscale/scaler/kube"
)

var (
	// traefikOwn are the dashboard, redirects, error pages, routers that only pass a request on, and what answers when no route does.
	traefikOwn = regexp.MustCompile(`@internal$|-errorpage-service@kubernetescrd$|-muxer(@.*)?$|^default-backend@kubernetesingressnginx$`)
	// traefikOutside are the providers that read no route.
	traefikOutside = regexp.MustCompile(`@(file|http|rest|knative|docker|swarm|consul.*|etcd|redis|nomad|ecs|hub|plugin.*)$`)
	// traefikByPort ends the name of a service. Only one provider is known to put the port's length after it.
	traefikByPort = regexp.MustCompile(`(-[^-]*[a-z][^-]*-\d{1,5}(-grpc)?@kubernetes(gateway|crd)?|-\d{1,5}(-canary|-wrr)?@kubernetesingressnginx)$`)
)

func (t traefik) ownerOf(ctx context.Context, s *subject, answer *result, r *row) (owner, error) {
	router, service := r.labels["router"], originalLabel(r.labels, "service")
	// Beside ingress-nginx, only what Traefik made of an Ingress can be that Ingress's.
	if traefikOwn.MatchString(service) || (s.asPeer && s.route != nil && (traefikOutside.MatchString(service) || strings.HasSuffix(service, crdProvider))) {
		return nobody, nil
	}
	if name, ok := parseRuleName(traefikLabel(r)); ok {
		found, err := t.routesNamed(ctx, s, nil, name.prefixes[0], func(prefix string) bool { return slices.Contains(name.prefixes, prefix) })
		return ownerIf(len(found) > 0, err)
	}
	if name, ok := crdNameOf(r.labels); ok {
		if name.service.Name != "" {
			return ownerIf(route.ByRoute.Has(ctx, s.Cluster, []string{name.service.String()}, nil, kube.Services.GroupKind))
		}
		return ownerIf(traefikIngressRoutes.Has(ctx, s.Cluster, []string{name.route, name.hash}, func(b route.Backend) (bool, error) {
			return slices.Contains(crdRouteNames(b.Route), name.route) || afterEntryPoint(r, b.Route), nil
		}, kinds.IngressRoute))
	}
	if traefikOutside.MatchString(service) {
		return notKubernetes, nil
	}
	of := route.Standard
	if strings.HasSuffix(service, crdProvider) {
		of = append(of[:0:0], kinds.IngressRoute, kube.Services.GroupKind)
	}
	routers := ingressRouterNames(router)
	// A router in an unknown form does no harm while its service has series too.
	found, err := traefikServices.Has(ctx, s.Cluster, []string{service}, func(b route.Backend) (bool, error) {
		if router == "" || answer.has(ofServices+service) || strings.HasSuffix(service, nginxProvider) {
			return true, nil
		}
		name, _ := traefikIngressNames(b)
		return slices.Contains(routers, name), nil
	}, of...)
	if !found && !traefikByPort.MatchString(service) {
		return unknownForm, err
	}
	return ownerIf(found, err)
}
