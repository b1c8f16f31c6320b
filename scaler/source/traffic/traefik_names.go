package traffic

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/prometheus/common/model"

	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/internal/route"
)

// Traefik joins names with hyphens, so that namespace a-b with Service c is named
// like namespace a with Service b-c. So farscale never takes a name apart. It works
// out each route's names, and fails the reading if two routes share one.

const (
	ingressProvider = "@kubernetes"
	gatewayProvider = "@kubernetesgateway"
	nginxProvider   = "@kubernetesingressnginx"
	crdProvider     = "@kubernetescrd"
	nginxCanary     = "-canary" + nginxProvider
	// nginxSplit ends the service of a router that splits requests between a primary and its canary.
	nginxSplit = "-wrr" + nginxProvider
)

// traefikJoin turns each run of anything but letters and digits into one hyphen.
func traefikJoin(words ...string) string {
	var joined strings.Builder
	joined.Grow(64) // Most names fit, and every reading works out several.
	for _, word := range words {
		for piece := range strings.FieldsFuncSeq(word, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) }) {
			if joined.Len() > 0 {
				joined.WriteByte('-')
			}
			joined.WriteString(piece)
		}
	}
	return joined.String()
}

// traefikServices has the names of a backend's service in each of Traefik's versions and providers.
// It leaves out the names that include the rule: see ruleName.
var traefikServices = route.Index{ID: "traefik service", Names: func(b route.Backend) []string {
	to, port := b.Service(), b.Ref().Port
	switch {
	case to.Name == "":
		return nil
	case b.Route.Kind == kinds.IngressRoute && len(b.Route.Rules[b.Rule].Refs) == 1:
		return nil // It is named after its rule.
	case b.Route.Kind == kinds.IngressRoute, b.Route.IsService():
		return []string{crdService(b)}
	case b.Route.Kind == kinds.GRPCRoute:
		return []string{traefikJoin(to.Namespace, to.Name, port, "grpc") + gatewayProvider}
	case b.Route.Kind == kinds.HTTPRoute:
		return []string{
			traefikJoin(to.Namespace, to.Name, "http", port) + gatewayProvider, // 3.2 to 3.7.5
			traefikJoin(to.Namespace, to.Name, port) + gatewayProvider,         // 3.1
		}
	}
	var names []string
	for _, name := range nginxProviderNames(b) {
		names = append(names, name+nginxProvider, name+nginxCanary, name+nginxSplit)
	}
	if _, service := traefikIngressNames(b); service != "" {
		names = append(names, service)
	}
	return names
}}

// nginxProviderNames returns the names of a backend's service where Traefik stands in for ingress-nginx.
func nginxProviderNames(b route.Backend) []string {
	parts, suffix := []string{b.Route.Namespace, b.Route.Name, b.Service().Name, b.Ref().Port}, ""
	if b.Route.Rules[b.Rule].IsDefault {
		parts, suffix = parts[:2], "-default-backend"
	}
	withLengths := make([]string, len(parts))
	for i, part := range parts {
		withLengths[i] = part + "-" + strconv.Itoa(len(part))
	}
	names := []string{
		traefikJoin(parts...) + suffix,          // 3.6.3 to 3.7.13
		strings.Join(parts, "-") + suffix,       // 3.7.14 to 3.7.16
		strings.Join(withLengths, "-") + suffix, // From 3.7.17
	}
	if suffix == "" {
		names = append(names, traefikJoin(parts[0], parts[2], parts[3])) // Up to 3.6.2
	}
	return slices.Compact(names)
}

// traefikIngressNames returns the router and service of an Ingress's backend, or
// nothing if Traefik ignores it.
func traefikIngressNames(b route.Backend) (router, service string) {
	r, to := b.Route, b.Service().Name
	switch rule := r.Rules[b.Rule]; {
	case to == "", rule.IsDefault && len(r.Rules) > 1:
		return "", ""
	case rule.IsDefault:
		return "default-router", "default-backend" + ingressProvider
	default:
		return traefikJoin(r.Namespace, r.Name, rule.Host+rule.Path), traefikJoin(r.Namespace, to, b.Ref().Port) + ingressProvider
	}
}

var traefikHash = regexp.MustCompile(`-[0-9a-f]{20}$`)

// ingressRouterNames returns the names, as traefikIngressNames gives them, that a router's label may stand for. Traefik puts
// the entry point before a router that has several, and a hash after one whose name two paths of an Ingress share.
func ingressRouterNames(label model.LabelValue) []string {
	whole, found := strings.CutSuffix(string(label), ingressProvider)
	if !found || len(whole) > maxName {
		return nil
	}
	var names []string
	for _, rest := range slices.Compact([]string{whole, traefikHash.ReplaceAllString(whole, "")}) {
		for ; rest != ""; _, rest, _ = strings.Cut(rest, "-") {
			names = append(names, rest)
		}
	}
	return names
}

func ingressRouterKey(router, service string) string { return "ingress " + router + " " + service }

// entryPointMark comes before the entry point in a router's name. It can also be part of an object's name.
const entryPointMark = "-ep-"

// gatewayMark comes after the route in a router's name. It too can be part of an object's name.
const gatewayMark = "-gw-"

// routerPrefixes returns how the names of a Gateway API route's routers begin, for each of its Gateways.
func routerPrefixes(ctx context.Context, s *subject, r *route.Route) ([]string, error) {
	gateways, err := route.GatewayNames(ctx, s.Cluster, r)
	prefixes := make([]string, len(gateways))
	for i, gateway := range gateways {
		prefixes[i] = routerStart(r) + traefikJoin(gateway.Namespace, gateway.Name) + entryPointMark
	}
	return prefixes, err
}

func routerStart(r *route.Route) string {
	return traefikJoin(strings.ToLower(r.Kind.Kind), r.Namespace, r.Name) + gatewayMark
}

// routerKey cuts a name at its first mark, so that all the routes that one router can belong to are found together.
func routerKey(name string) string {
	key, _, _ := strings.Cut(name, gatewayMark)
	return key
}

// traefikRouters has the routes with a forbidden backend too, which still get their routers.
var traefikRouters = route.Index{ID: "traefik router", WithForbidden: true, Names: func(b route.Backend) []string {
	return []string{routerKey(routerStart(b.Route))}
}}

var traefikRuleName = regexp.MustCompile(`^((?:http|grpc)route-.+?)-(\d{1,4})-[0-9a-f]{20}(?:-svc-(.+)-(\d{1,4}))?` + gatewayProvider + `$`)

// ruleName is a Gateway API router's name, or since 3.7.6 that of one of its backends.
type ruleName struct {
	// prefixes has more than one entry when an object's name contains entryPointMark.
	prefixes      []string
	rule, backend int
	// service is NAMESPACE-NAME.
	service string
}

func parseRuleName(label string) (ruleName, bool) {
	match := traefikRuleName.FindStringSubmatch(label)
	if match == nil {
		return ruleName{}, false
	}
	name := ruleName{rule: indexIn(match[2]), service: match[3], backend: indexIn(match[4])}
	for i := range len(match[1]) {
		if strings.HasPrefix(match[1][i:], entryPointMark) {
			name.prefixes = append(name.prefixes, match[1][:i+len(entryPointMark)])
		}
	}
	return name, len(name.prefixes) > 0
}
