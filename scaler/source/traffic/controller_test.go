package traffic

import (
	"strings"
	"testing"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
)

const noData = fault.FailedPrecondition

func TestNginx(t *testing.T) {
	shop := ingressYAML("shop/shop", "nginx", "a.example/=web", "a.example/api=api")
	canary := func(id, service string) string {
		return annotated(ingressYAML(id, "nginx", "a.example/="+service), `nginx.ingress.kubernetes.io/canary: "true"`)
	}
	all := []string{shop, canary("shop/canary", "next"), ingressYAML("shop/shop-admin", "nginx", "b.example/=web")}
	answer := scraped(
		"requests 1 namespace=shop ingress=shop service=web",
		"requests 2 namespace=ingress exported_namespace=shop ingress=shop service=metrics exported_service=api",
		"requests 4 namespace=shop ingress=shop service=web canary=shop-next-80",
		"requests 8 namespace=shop ingress=shop-admin service=web canary=-",
		"requests 16 namespace=shop exported_namespace=secret ingress=shop service=web",
	)
	wildcard := []string{ingressYAML("shop/any", "nginx", "*.example/=web")}
	inner := []string{ingressYAML("shop/new", "inner", "c.example/=web"), ingressClassYAML("inner", "k8s.io/ingress-nginx-inner")}
	runCases(t, []string{serviceYAML("shop/web"), serviceYAML("shop/next")}, []readCase{
		{name: "an Ingress, with its canary", objects: all, answer: answer, trigger: "object=ing/shop", value: 7},
		{name: "a Service, without", objects: all, answer: answer, trigger: "object=svc/web", value: 9},
		{name: "a canary", objects: all, answer: answer, trigger: "object=ing/canary", value: 4, cannotWake: true},
		{name: "a canary's Service", objects: all, answer: answer, trigger: "object=svc/next", value: 4, cannotWake: true},
		{name: "canaries that look alike", objects: []string{canary("shop/canary", "secret-x"), canary("shop-secret/secret", "x"), serviceYAML("shop-secret/x")}, answer: answer, trigger: "object=ing/canary", class: noData, says: "another namespace"},
		{name: "a wildcard host", objects: wildcard, answer: answer, trigger: "object=ing/any", class: noData, says: "--metrics-per-host=false"},
		{name: "a wildcard host, with all hosts counted", objects: wildcard, answer: scraped("any_host 3"), trigger: "object=ing/any"},
		{name: "a wildcard host with series", objects: wildcard, answer: scraped("requests 3 namespace=shop ingress=any"), trigger: "object=ing/any", value: 3},
		{name: "a wildcard among other hosts", objects: append([]string{shop}, wildcard...), answer: answer, trigger: "object=svc/web", value: 9, finding: "HostNotCounted"},
		{name: "only another install is scraped", objects: inner, answer: scraped("installs 1 controller_class=k8s.io/ingress-nginx"), trigger: "object=ing/new", class: noData, says: `"inner"`},
		{name: "its own install is scraped", objects: inner, answer: scraped("installs 1 controller_class=k8s.io/ingress-nginx-inner"), trigger: "object=ing/new"},
	})
}

const hash = "0123456789abcdef0123"

func TestTraefikIngress(t *testing.T) {
	const web = " service=shop-web-80@kubernetes"
	shop := ingressYAML("shop/shop", "traefik", "a.example/=web", "a.example/v2=web")
	alone := []string{shop}
	sharing := []string{shop, ingressYAML("shop/shop-admin", "traefik", "a.example/admin=web")}
	routers := scraped(
		"requests 15"+web,
		"requests 1 router=web-shop-shop-a-example@kubernetes"+web,
		"requests 2 router=websecure-shop-shop-a-example@kubernetes"+web,
		"requests 4 router=shop-shop-a-example-v2-"+hash+"@kubernetes"+web,
		"requests 8 router=shop-shop-admin-a-example-admin@kubernetes"+web,
	)
	const elsewhere = "requests 9 router=x-y-z@kubernetes service=x-y-80@kubernetes"
	fallback := objectYAML("networking.k8s.io/v1", "Ingress", "shop/shop", "", "spec: {ingressClassName: traefik, defaultBackend: {service: {name: web, port: {name: http}}}}")
	compatible := scraped("requests 6 service=shop-shop-web-80@kubernetesingressnginx", "requests 1 service=shop-shop-web-80-canary@kubernetesingressnginx")
	runCases(t, []string{serviceYAML("shop/web")}, []readCase{
		{name: "by service, once for two paths", objects: alone, answer: scraped("requests 5" + web), trigger: "object=ing/shop", value: 5, cannotWake: true},
		{name: "under a ServiceMonitor", objects: alone, answer: scraped("requests 5 service=traefik exported_service=shop-web-80@kubernetes"), trigger: "object=ing/shop", value: 5, cannotWake: true},
		{name: "a shared service, by routers", objects: sharing, answer: routers, trigger: "object=ing/shop", value: 7},
		{name: "its sharer", objects: sharing, answer: routers, trigger: "object=ing/shop-admin", value: 8},
		{name: "the Service, not twice", objects: sharing, answer: routers, trigger: "object=svc/web", value: 15},
		{name: "a shared service without routers", objects: sharing, answer: scraped("requests 5" + web), trigger: "object=ing/shop", class: noData, says: "addRoutersLabels"},
		{name: "routers on another Traefik only", objects: sharing, answer: scraped("requests 5"+web, elsewhere), trigger: "object=ing/shop", class: noData, says: "Ingress/shop-admin"},
		{name: "only the sharer has requests", objects: sharing, answer: scraped("requests 8"+web, "requests 8 router=shop-shop-admin-a-example-admin@kubernetes"+web), trigger: "object=ing/shop"},
		{name: "at zero replicas", objects: alone, answer: scraped("requests 0"+web, "first_request 1 router=shop-shop-a-example@kubernetes"+web), trigger: "object=svc/web", active: true},
		{name: "after a change of host", objects: alone, answer: scraped("requests 50"+web, "requests 1 router=shop-shop-a-example@kubernetes"+web), trigger: "object=ing/shop", value: 50},
		{name: "a copy for another controller", objects: []string{shop, ingressYAML("shop/old", "nginx", "a.example/=web")}, answer: scraped("requests 5" + web), trigger: "object=ing/shop", value: 5, cannotWake: true},
		{
			name:    "a look-alike in another namespace",
			objects: []string{ingressYAML("shop/shop", "traefik", "a.example/=x-web"), ingressYAML("shop-x/secret", "traefik", "b.example/=web"), serviceYAML("shop-x/web")},
			answer:  scraped("requests 5 service=shop-x-web-80@kubernetes"), trigger: "object=ing/shop", class: noData, says: "rename",
		},
		{
			name:    "a look-alike that Traefik cannot serve",
			objects: []string{ingressYAML("shop/shop", "traefik", "a.example/=x-web"), ingressYAML("shop-x/secret", "traefik", "a.example/=web")},
			answer:  scraped("requests 5 service=shop-x-web-80@kubernetes"), trigger: "object=ing/shop", value: 5, cannotWake: true,
		},
		{name: "a default backend", objects: []string{fallback}, answer: scraped("requests 3 router=default-router@kubernetes service=default-backend@kubernetes"), trigger: "object=ing/shop", value: 3},
		{name: "in place of ingress-nginx", objects: []string{ingressYAML("shop/shop", "nginx", "a.example/=web")}, answer: compatible, trigger: "object=ing/shop controller=traefik", value: 7, cannotWake: true},
		{name: "its Service", objects: []string{ingressYAML("shop/shop", "nginx", "a.example/=web")}, answer: compatible, trigger: "object=svc/web controller=traefik", value: 6, cannotWake: true},
		{
			name:    "its canary's Service",
			objects: []string{annotated(ingressYAML("shop/canary", "nginx", "a.example/=web"), `nginx.ingress.kubernetes.io/canary: "true"`)},
			answer:  compatible, trigger: "object=svc/web controller=traefik", class: noData, says: "primary Ingress",
		},
		{
			name:    "a shared service under a misleading class",
			objects: []string{ingressYAML("shop/shop", "nginx", "a.example/=web"), ingressYAML("shop/b", "nginx", "b.example/=web")},
			answer:  scraped("requests 5" + web), trigger: "object=ing/shop controller=traefik", class: noData, says: "Ingress/b",
		},
		{name: "labels switched off", objects: alone, answer: scraped("unlabelled 40"), trigger: "object=ing/shop", class: noData, says: "addRoutersLabels"},
	})
}

func TestTraefikGateway(t *testing.T) {
	const rule0, rule1 = "httproute-shop-shop-gw-infra-edge-ep-web-0-" + hash, "httproute-shop-shop-gw-infra-edge-ep-web-1-" + hash
	router := func(value, name string) string {
		return "requests " + value + " router=" + name + "@kubernetesgateway service=" + name + "-wrr@kubernetesgateway"
	}
	service := func(value, name string) string {
		return "requests " + value + " service=" + name + "@kubernetesgateway"
	}
	shop := []string{routeYAML("HTTPRoute", "shop/shop", "edge", weightedRule, ruleTo("web"))}
	old := []string{service("8", "shop-web-http-80"), service("1", "shop-next-http-80")}
	routers := []string{router("4", rule0), router("5", rule1), router("90", "httproute-shop-shop-admin-gw-infra-edge-ep-web-0-"+hash)}
	latest := scraped(service("3", rule0+"-svc-shop-web-0"), service("1", rule0+"-svc-shop-next-1"), service("5", rule1+"-svc-shop-web-0"))
	const route, rule, web = "object=HTTPRoute/shop", "object=HTTPRoute/shop rule=TO-WEB", "object=Service/web"
	runCases(t, []string{gatewayYAML("edge", "traefik.io/gateway-controller"), serviceYAML("shop/web")}, []readCase{
		{name: "3.1", objects: shop, answer: scraped(service("8", "shop-web-80")), trigger: route, value: 8, cannotWake: true},
		{name: "3.2", objects: shop, answer: scraped(old...), trigger: route, value: 9, cannotWake: true},
		{name: "3.2, a rule that shares its service", objects: shop, answer: scraped(old...), trigger: rule, class: noData, says: "its other rules"},
		{name: "3.2 with routers", objects: shop, answer: scraped(append(routers, old...)...), trigger: route, value: 9},
		{name: "3.2 with routers, a rule", objects: shop, answer: scraped(append(routers, old...)...), trigger: rule, value: 5},
		{name: "3.2 with routers, a Service", objects: shop, answer: scraped(append(routers, old...)...), trigger: web, value: 8},
		{name: "a Service's errors", objects: shop, answer: scraped(append(routers, old[0], "requests 2 farscale_failed=1 service=shop-web-http-80@kubernetesgateway")...), trigger: web + " measure=errors", value: 2, cannotWake: true},
		{name: "routers alone, by weight", objects: shop, answer: scraped(routers...), trigger: web, value: 8},
		{name: "routers alone cannot split errors", objects: shop, answer: scraped(routers...), trigger: web + " measure=errors", class: noData, says: "one figure"},
		{name: "3.7.6", objects: shop, answer: latest, trigger: route, value: 9, cannotWake: true},
		{name: "3.7.6, a rule", objects: shop, answer: latest, trigger: rule, value: 5, cannotWake: true},
		{name: "3.7.6, a Service", objects: shop, answer: latest, trigger: web, value: 8, cannotWake: true},
		{name: "gRPC", objects: []string{routeYAML("GRPCRoute", "shop/shop", "edge", ruleTo("web"))}, answer: scraped(append(old, service("2", "shop-web-80-grpc"))...), trigger: "object=GRPCRoute/shop", value: 2, cannotWake: true},
		{
			name:    "look-alike routes",
			objects: []string{routeYAML("HTTPRoute", "shop/x-y", "edge", ruleTo("web")), routeYAML("HTTPRoute", "shop-x/y", "edge", ruleTo("secret"))},
			answer:  scraped(router("4", "httproute-shop-x-y-gw-infra-edge-ep-web-0-"+hash)), trigger: "object=HTTPRoute/x-y", class: noData, says: "another namespace",
		},
		{
			name:    "a look-alike whose backend is forbidden",
			objects: []string{routeYAML("HTTPRoute", "shop/x-y", "edge", ruleTo("web")), routeYAML("HTTPRoute", "shop-x/y", "edge", foreignRule)},
			answer:  scraped(router("4", "httproute-shop-x-y-gw-infra-edge-ep-web-0-"+hash)), trigger: "object=HTTPRoute/x-y", class: noData, says: "another namespace",
		},
		{
			name:    "a route to a stranger's Service reads nothing of it",
			objects: []string{routeYAML("HTTPRoute", "shop/shop", "edge", "{backendRefs: [{namespace: other, name: web, port: 80}]}")},
			others:  []string{routeYAML("HTTPRoute", "other/web", "edge", ruleTo("web"))},
			answer:  scraped(service("8", "other-web-http-80")), trigger: route, cannotWake: true,
		},
	})
}

func TestEnvoyGateway(t *testing.T) {
	const cluster = " envoy_cluster_name=httproute/shop/shop/rule/"
	shop := []string{routeYAML("HTTPRoute", "shop/shop", "edge", weightedRule, ruleTo("web"))}
	stranger := routeYAML("HTTPRoute", "secret/secret", "edge", foreignRule)
	answer := scraped(
		"requests 4"+cluster+"0", "requests 10"+cluster+"0/backend/0", "requests 20"+cluster+"0/backend/1", "requests 100"+cluster+"1",
		"buckets 50 le=100"+cluster+"1", "buckets 100 le=500"+cluster+"1", "buckets 100 le=+Inf"+cluster+"1",
		"requests 1000 envoy_cluster_name=httproute/shop/shop-admin/rule/0", "requests 2000 envoy_cluster_name=grpcroute/shop/shop/rule/0",
		"requests 4000 envoy_cluster_name=httproute/secret/secret/rule/0",
	)
	cases := []readCase{
		{name: "a route", objects: shop, trigger: "object=HTTPRoute/shop", value: 134},
		{name: "a rule", objects: shop, trigger: "object=HTTPRoute/shop rule=to-web", value: 100},
		{name: "latency in seconds", objects: shop, trigger: "object=HTTPRoute/shop rule=to-web measure=latency quantile=0.75", value: 0.3, active: true},
		{name: "a Service", objects: append([]string{stranger}, shop...), trigger: "object=svc/web", value: 113},
		{name: "a Service, with a granted route", objects: append([]string{stranger, grantYAML("secret")}, shop...), trigger: "object=svc/web", value: 4113},
		{name: "a grant to somebody else", objects: append([]string{stranger, grantYAML("other")}, shop...), trigger: "object=svc/web", value: 113},
		{name: "a weighted Service's latency", objects: shop, trigger: "object=svc/web measure=latency", class: noData, says: "set object to the route"},
		{name: "gRPC errors", objects: []string{routeYAML("GRPCRoute", "shop/shop", "edge", ruleTo("web"))}, trigger: "object=GRPCRoute/shop measure=errors", finding: "GRPCStatusNotCounted"},
		{name: "a dot in the name", objects: []string{routeYAML("HTTPRoute", "shop/shop.v2", "edge", ruleTo("web"))}, trigger: "object=HTTPRoute/shop.v2", class: noData, says: "without dots"},
		{name: "renamed clusters", objects: shop, answer: scraped("unlabelled 9"), trigger: "object=HTTPRoute/shop", class: noData, says: "clusterStatName"},
	}
	for i := range cases {
		if cases[i].cannotWake = true; cases[i].answer == nil {
			cases[i].answer = answer
		}
	}
	runCases(t, []string{gatewayYAML("edge", "gateway.envoyproxy.io/gatewayclass-controller"), serviceYAML("shop/web")}, cases)
}

func TestIstio(t *testing.T) {
	row := func(value, reporter, caller string) string {
		namespace, workload, _ := strings.Cut(caller, "/")
		return "requests " + value + " reporter=" + reporter + " destination_service_namespace=shop destination_service_name=web" +
			" source_workload_namespace=" + namespace + " source_workload=" + workload
	}
	both := []string{
		row("10", "source", "infra/edge-edge"), row("10.1", "destination", "infra/edge-edge"),
		row("5", "source", "secret/secret"), row("5", "destination", "secret/secret"),
	}
	shop := routeYAML("HTTPRoute", "shop/shop", "edge", ruleTo("web"))
	mesh := objectYAML(kinds.GatewayGroup+"/v1", "HTTPRoute", "shop/mesh", "", `spec: {parentRefs: [{group: "", kind: Service, name: web}], rules: [`+ruleTo("web")+"]}")
	ingress := []string{ingressYAML("shop/shop", "istio", "a.example/=web")}
	const web, route = "object=svc/web controller=istio", "object=HTTPRoute/shop"
	runCases(t, []string{gatewayYAML("edge", "istio.io/gateway-controller"), gatewayYAML("inner", "istio.io/gateway-controller"), serviceYAML("shop/web")}, []readCase{
		{name: "two reporters count once", answer: scraped(both...), trigger: web, value: 15},
		{name: "callers outside the mesh", answer: scraped(append(both, row("30", "destination", "unknown/unknown"))...), trigger: web, value: 45},
		{name: "a waypoint", answer: scraped(row("7", "waypoint", "a/b")), trigger: web, value: 7},
		{name: "sidecars alone", answer: scraped(row("7", "destination", "a/b")), trigger: web, value: 7, cannotWake: true},
		{name: "a route is its gateway's calls", objects: []string{shop, mesh}, answer: scraped(both...), trigger: route, value: 10},
		{name: "a mesh route is all of them", objects: []string{mesh}, answer: scraped(both...), trigger: "object=HTTPRoute/mesh", value: 15},
		{name: "another route through another gateway", objects: []string{shop, routeYAML("HTTPRoute", "shop/b", "inner", ruleTo("web"))}, answer: scraped(both...), trigger: route, value: 10},
		{name: "another route through the same", objects: []string{shop, grantYAML("secret"), routeYAML("HTTPRoute", "secret/secret", "edge", foreignRule)}, answer: scraped(both...), trigger: route, class: noData, says: "Service/web"},
		{name: "another rule", objects: []string{routeYAML("HTTPRoute", "shop/shop", "edge", weightedRule, ruleTo("web"))}, answer: scraped(), trigger: route + " rule=to-web", class: noData, says: "its other rules"},
		{name: "no backend", objects: []string{routeYAML("HTTPRoute", "shop/shop", "edge", "{}")}, answer: scraped(), trigger: route, class: noData, says: "leads to none"},
		{name: "an Ingress", objects: ingress, answer: scraped(append(both, row("3", "source", "istio-system/istio-ingressgateway"))...), trigger: "object=ing/shop", value: 3},
		{name: "an Ingress behind a renamed gateway", objects: ingress, answer: scraped(both...), trigger: "object=ing/shop", class: noData, says: "set object to the Service"},
	})
}
