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
	// traefikOwn are the dashboard, redirects, routers that only pass a request on, and what answers when no route does.
	traefikOwn = regexp.MustCompile(`@internal$|-muxer(@.*)?$|^default-backend@kubernetesingressnginx$`)
	// traefikOutside are the providers that read no route.
	traefikOutside = regexp.MustCompile(`@(file|http|rest|knative|docker|swarm|consul.*|etcd|redis|nomad|ecs|hub|plugin.*)$`)
	// traefikByPort ends the name of a service. Only one provider is known to put the port's length after it.
	traefikByPort = regexp.MustCompile(`(-[^-]*[a-z][^-]*-\d{1,5}(-grpc)?@kubernetes(gateway|crd)?|-\d{1,5}(-canary|-wrr)?@kubernetesingressnginx)$`)
)

func (t traefik) ownerOf(ctx context.Context, s *subject, answer *result, r *row) (owner, error) {
	router, service := string(r.labels["router"]), originalLabel(r.labels, "service")
	if traefikOwn.MatchString(service) {
		return nobody, nil
	}
	if name, ok := parseRuleName(traefikLabel(r)); ok {
		return ownerIf(t.routesNamed(ctx, s, nil, name.prefixes[0], func(prefix string) bool { return slices.Contains(name.prefixes, prefix) }))
	}
	if name, ok := crdNameOf(r.labels); ok {
		if name.service.Name != "" {
			return ownerIf(route.ByRoute.Find(ctx, s.Cluster, name.service.String(), nil, kube.Services.GroupKind))
		}
		return ownerIf(traefikIngressRoutes.FindAny(ctx, s.Cluster, []string{name.route, name.hash}, func(b route.Backend) (bool, error) {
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
	// A router in an unknown form does no harm while its service has series too.
	found, err := traefikServices.Find(ctx, s.Cluster, service, func(b route.Backend) (bool, error) {
		if router == "" || answer.has(ofServices+service) || strings.HasSuffix(service, nginxProvider) {
			return true, nil
		}
		name, _ := traefikIngressNames(b)
		return isIngressRouter(router, name), nil
	}, of...)
	if len(found) == 0 && !traefikByPort.MatchString(service) {
		return unknownForm, err
	}
	return ownerIf(found, err)
}
