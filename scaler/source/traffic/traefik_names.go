package traffic

import (
	"cmp"
	"regexp"
	"strings"
	"unicode"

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
	nginxCanary     = "-canary" + nginxProvider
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
	case b.Route.Kind == kinds.GRPCRoute:
		return []string{traefikJoin(to.Namespace, to.Name, port, "grpc") + gatewayProvider}
	case b.Route.Kind == kinds.HTTPRoute:
		return []string{
			traefikJoin(to.Namespace, to.Name, "http", port) + gatewayProvider, // 3.2 to 3.7.5
			traefikJoin(to.Namespace, to.Name, port) + gatewayProvider,         // 3.1
		}
	}
	compatible := traefikJoin(to.Namespace, b.Route.Name, to.Name, port)
	if b.Route.Rules[b.Rule].IsDefault {
		compatible = traefikJoin(to.Namespace, b.Route.Name, "default-backend")
	}
	names := []string{compatible + nginxProvider, compatible + nginxCanary}
	if _, service := traefikIngressNames(b); service != "" {
		names = append(names, service)
	}
	return names
}}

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

// isIngressRouter reports whether a label may be that of a router. Traefik puts
// the entry point before a router that has several, and a hash after one whose
// name two paths of an Ingress share.
func isIngressRouter(label, router string) bool {
	label, found := strings.CutSuffix(label, ingressProvider)
	endsIn := func(text string) bool { return strings.HasSuffix("-"+text, "-"+router) }
	return found && router != "" && (endsIn(label) || endsIn(traefikHash.ReplaceAllString(label, "")))
}

// entryPointMark comes before the entry point in a router's name. It can also be part of an object's name.
const entryPointMark = "-ep-"

// routerPrefixes returns how the names of a Gateway API route's routers begin, for each of its Gateways.
func routerPrefixes(r *route.Route) []string {
	var prefixes []string
	for _, p := range r.Parents {
		if p.Kind == kinds.Gateway {
			prefixes = append(prefixes, traefikJoin(strings.ToLower(r.Kind.Kind), r.Namespace, r.Name, "gw", cmp.Or(p.Namespace, r.Namespace), p.Name)+entryPointMark)
		}
	}
	return prefixes
}

// traefikRouters cuts each prefix at its first mark, so that all the prefixes that can begin one
// router's name are found together. A route with a forbidden backend still gets its routers.
var traefikRouters = route.Index{ID: "traefik router", WithForbidden: true, Names: func(b route.Backend) []string {
	prefixes := routerPrefixes(b.Route)
	for i := range prefixes {
		prefixes[i], _, _ = strings.Cut(prefixes[i], entryPointMark)
	}
	return prefixes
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
