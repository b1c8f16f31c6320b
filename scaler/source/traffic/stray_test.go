package traffic

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
)

// The series of these tests are typed from each controller's source.
const (
	nginxBeat     = "nginx_ingress_controller_config_last_reload_successful"
	nginxRequests = "nginx_ingress_controller_requests"
	istioBeat     = "istio_build component=proxy"
	istioRequests = "istio_requests_total destination_service_namespace=shop destination_service_name=web"
	traefikBeat   = "0 traefik_config_reloads_total job=traefik instance=traefik"
	envoyBeat     = "0 envoy_cluster_membership_total envoy_cluster_name=xds_cluster"
)

func byService(rate float64, service string) string {
	return fmt.Sprint(rate, " traefik_service_requests_total job=traefik instance=traefik code=200 service=", service)
}

func byRouter(rate float64, router, service string) string {
	return fmt.Sprint(rate, " traefik_router_requests_total job=traefik instance=traefik code=200 router=", router, " service=", service)
}

func byCluster(rate float64, cluster string) string {
	return fmt.Sprint(rate, " envoy_cluster_upstream_rq_xx envoy_response_code_class=2 envoy_cluster_name=", cluster)
}

func TestAZeroNeedsEvidence(t *testing.T) {
	const ingress, other = "object=Ingress/site", "shop-other-80@kubernetes"
	traefik := func(series ...string) []string { return append(series, traefikBeat) }
	neighbours := []string{
		ingressYAML("shop/site", "traefik", "a.example/=web"), ingressYAML("shop/other", "traefik", "b.example/=other"), ingressYAML("shop/web-admin", "traefik", "c.example/=web-admin"),
		ingressYAML("shop/old", "nginx", "d.example/=web"), ingressYAML("shop/older", "nginx", "e.example/=other"),
		routeYAML("HTTPRoute", "shop/site", "eg", ruleTo("web")), routeYAML("HTTPRoute", "shop/other", "eg", ruleTo("other")),
	}
	strangers := []string{serviceYAML("secret/secret"), serviceYAML("shop-secret/web")}
	nginx := func(series ...string) []string { return append(series, "0 "+nginxBeat) }
	cases := []readCase{
		{name: "nothing is served", series: traefik(), trigger: ingress},
		{name: "beside a busy route", series: traefik(byService(9, other)), trigger: ingress, cannotWake: true},
		{name: "beside a route with a longer name", series: traefik(byService(9, "shop-web-admin-80@kubernetes")), trigger: ingress, cannotWake: true},
		{name: "beside a dashboard", series: traefik(byRouter(9, "dashboard@internal", "api@internal"), byService(9, "grafana@file")), trigger: ingress},
		{name: "beside an error page", series: traefik(byService(9, "shop-site-errors-errorpage-service@kubernetescrd")), trigger: ingress, cannotWake: true},
		{name: "beside a deleted route", series: traefik(byService(9, "shop-gone-80@kubernetes")), trigger: ingress, cannotWake: true},
		{name: "beside an idle stray", series: traefik(byService(0, "shop.web.80@kubernetes")), trigger: ingress, cannotWake: true},
		{name: "beside a stray that another namespace made", series: traefik(byService(9, other), byService(9, "secret-shop-web-80@kubernetes")), trigger: ingress, cannotWake: true},

		{name: "renamed", series: traefik(byService(9, other), byService(100, "v2.shop.web.80@kubernetes")), trigger: ingress, class: noData, says: `service="v2.shop.web.80@kubernetes"`},
		{name: "renamed, with a window of its own", series: traefik(byService(100, "v2.shop.web.80@kubernetes")), trigger: ingress + " window=7m", class: noData, says: "v2.shop.web.80"},
		{name: "renamed, for the Service", series: traefik(byService(100, "shop-4-web-3-80-2@kubernetes")), trigger: "object=Service/web controller=traefik", class: noData, says: "upgrade farscale"},
		{name: "renamed, beside its old series", series: traefik(byService(0, "shop-web-80@kubernetes"), byService(100, "shop_web_80@kubernetes")), trigger: ingress, class: noData, says: "shop_web_80"},
		{name: "renamed within the window", series: traefik(byService(9, "shop-web-80@kubernetes"), byService(91, "shop_web_80@kubernetes")), trigger: ingress, value: 9, gap: "shop_web_80", finding: "SeriesNotMapped", cannotWake: true},
		{name: "renamed, and perhaps another's", series: traefik(byService(100, "shop-secret-web-v2@kubernetes")), trigger: ingress, class: noData, says: `"shop-*-web-*@kubernetes"`},
		{name: "only routers are renamed", series: traefik(byService(100, "shop-web-80@kubernetes"), byRouter(100, "shop.site.0@kubernetes", "shop-web-80@kubernetes")), trigger: ingress, value: 100, cannotWake: true},
		{name: "routers are renamed, and nothing else counts", series: traefik(byRouter(100, "shop.site.0@kubernetes", "shop-web-80@kubernetes")), trigger: ingress, class: noData, says: "shop.site.0"},
		{name: "all names are hashes", series: traefik(byService(9, "5ecbe7secret@kubernetes")), trigger: ingress, class: noData, says: `none of its series belongs to any object, so Ingress/site cannot be taken for idle: {service="*@kubernetes"}`},
		{name: "another route is renamed, and none is known", series: traefik(byService(9, "shop-4-other-5-80-2@kubernetes")), trigger: ingress, class: noData, says: "none of its series"},

		{name: "nginx beside a deleted route", series: nginx("9 " + nginxRequests + " namespace=shop ingress=old-one service=web-old"), trigger: "object=Ingress/old"},
		{name: "nginx beside its default backend", series: nginx("9 " + nginxRequests + " status=404"), trigger: "object=Ingress/old"},
		{name: "nginx with no Ingress label", series: nginx("9 " + nginxRequests + " status=200"), trigger: "object=Ingress/old", class: noData, says: "keep the label ingress"},
		{name: "nginx with its namespace replaced", series: nginx("9 " + nginxRequests + " namespace=secret ingress=old service=web"), trigger: "object=Ingress/old", class: noData, says: "none of its series"},
		{name: "nginx with its counter dropped", series: nginx("9 nginx_ingress_controller_request_duration_seconds_bucket ingress=old le=+Inf"), trigger: "object=Ingress/old", class: noData, says: "records latency"},

		{name: "Envoy beside its own calls", series: []string{envoyBeat, byCluster(1, "prometheus_stats"), byCluster(9, "httproute/shop/site-old/rule/0")}, trigger: "object=HTTPRoute/site", cannotWake: true},
		{name: "Envoy beside another Envoy", series: []string{envoyBeat, byCluster(9, "shop_web_80") + " instance=contour"}, trigger: "object=HTTPRoute/site", cannotWake: true},
		{name: "Envoy beside the route's policy", series: []string{envoyBeat, byCluster(9, "securitypolicy/shop/site/extauth/0"), byCluster(5, "httproute/shop/site/rule/0")}, trigger: "object=HTTPRoute/site", value: 5, cannotWake: true},
		{name: "Envoy beside a mirror", series: []string{envoyBeat, byCluster(9, "httproute/shop/site-old/rule/0-mirror-1")}, trigger: "object=HTTPRoute/site", cannotWake: true},
		{name: "Istio beside an outside host", series: []string{"0 " + istioBeat, "9 istio_requests_total reporter=source destination_service_namespace=shop destination_service_name=web.bank.example"}, trigger: "object=Service/web controller=istio"},
		{name: "Istio with the Service's whole host", series: []string{"0 " + istioBeat, "9 istio_requests_total reporter=source destination_service_namespace=unknown destination_service_name=web.shop.svc.cluster.local"}, trigger: "object=Service/web controller=istio", class: noData, says: "web.shop.svc"},
		{name: "Traefik counts its own scrapes", series: traefik("1 traefik_entrypoint_requests_total code=200 entrypoint=metrics"), trigger: ingress},
		{name: "Envoy renamed", series: []string{envoyBeat, byCluster(9, "httproute/shop/other/rule/0"), byCluster(9, "shop/site/0")}, trigger: "object=HTTPRoute/site", class: noData, says: "shop/site/0"},
		{name: "Istio with a label dropped", series: []string{"0 " + istioBeat, "9 istio_requests_total reporter=source"}, trigger: "object=Service/web controller=istio", class: noData, says: "none of its series"},
	}
	for i := range cases {
		cases[i].others = strangers
	}
	runCases(t, append(neighbours, serviceYAML("shop/web"), gatewayYAML("eg", "gateway.envoyproxy.io/gatewayclass-controller")), cases)
}

func TestTraefikInPlaceOfNginx(t *testing.T) {
	const ingress, latest = "object=Ingress/my.site", "shop-4-my.site-7-web-3-80-2@kubernetesingressnginx"
	site := ingressYAML("shop/my.site", "nginx", "a.example/=web")
	both := func(old, moved float64) []string {
		return []string{"0 " + nginxBeat, fmt.Sprint(old, " ", nginxRequests, " namespace=shop ingress=my.site service=web"), traefikBeat, byService(moved, latest)}
	}
	cases := []readCase{
		{name: "split", series: both(60, 40), trigger: ingress, value: 100},
		{name: "split, for the Service", series: both(60, 40), trigger: "object=Service/web", value: 100},
		{name: "moved", series: both(0, 100), trigger: ingress, value: 100},
		{name: "one of the two is named", series: both(60, 40), trigger: ingress + " controller=traefik", value: 40, cannotWake: true},
		{name: "the idle one is named", series: both(0, 100), trigger: ingress + " controller=ingress-nginx", class: noData, says: "remove controller"},
		{name: "ingress-nginx may still run, unscraped", series: both(0, 100)[2:], trigger: ingress, value: 100, class: noData, says: "set controller: traefik"},
		{name: "renamed again", series: append(both(0, 0), byService(100, "shop/my.site/web@kubernetesnginx")), trigger: ingress, class: noData, says: "shop/my.site/web"},
		{name: "Traefik serves only its own class", objects: []string{ingressYAML("shop/copy", "traefik", "a.example/=web")}, series: append(both(60, 0)[:3], byService(40, "shop-web-80@kubernetes")), trigger: ingress, value: 60},
		{name: "an unrelated Traefik is in trouble", series: append(both(60, 0)[:3], byService(9, "x@kubernetes"), "down up job=traefik instance=traefik"), trigger: ingress, value: 60},
		{name: "an unrelated Traefik has the Service's name in a file", series: append(both(60, 0)[:3], byService(9, "shop-web@file")), trigger: ingress, value: 60},
		{name: "Traefik serves the class by its own provider", objects: []string{ingressYAML("shop/twin", "nginx", "b.example/=web")}, series: append(both(0, 0)[:3], byService(40, "shop-web-80@kubernetes")), trigger: ingress, class: noData, says: "Ingress/twin"},
		{name: "at zero replicas", series: []string{traefikBeat, byRouter(3, "shop-4-my.site-7-rule-0-path-0@kubernetesingressnginx", latest)}, trigger: ingress + " controller=traefik", value: 3},
	}
	for version, service := range map[string]string{"3.6.2": "shop-web-80", "3.7.13": "shop-my-site-web-80", "3.7.16": "shop-my.site-web-80", "3.7.17": "shop-4-my.site-7-web-3-80-2"} {
		cases = append(cases, readCase{name: version, series: []string{traefikBeat, byService(100, service+nginxProvider)}, trigger: ingress + " controller=traefik", value: 100, cannotWake: true})
	}
	runCases(t, []string{site, serviceYAML("shop/web")}, cases)
}

func TestPassthroughIsNotCounted(t *testing.T) {
	passed := annotated(ingressYAML("shop/tls", "nginx", "a.example/=web"), `nginx.ingress.kubernetes.io/ssl-passthrough: "true"`)
	busy := []string{"0 " + nginxBeat, "7 " + nginxRequests + " namespace=shop ingress=plain service=web"}
	runCases(t, []string{passed, ingressYAML("shop/plain", "nginx", "b.example/=web"), serviceYAML("shop/web")}, []readCase{
		{name: "the Ingress", series: busy, trigger: "object=Ingress/tls", class: noData, says: "ssl-passthrough"},
		{name: "its Service", series: busy, trigger: "object=Service/web", value: 7, class: noData, says: "ssl-passthrough"},
		{name: "its neighbour", series: busy, trigger: "object=Ingress/plain", value: 7},
	})
}

func TestAWildcardHostBesideAnIdleOne(t *testing.T) {
	const site, series = "object=Ingress/site", " " + nginxRequests + " namespace=shop ingress=site service=web"
	runCases(t, []string{ingressYAML("shop/site", "nginx", "a.example/=web", "*.a.example/=web")}, []readCase{
		{name: "by default", series: []string{"0 " + nginxBeat, "0" + series + " host=a.example"}, trigger: site, class: noData, says: "--metrics-per-host=false"},
		{name: "with every host counted", series: []string{"0 " + nginxBeat, "0" + series}, trigger: site},
	})
}

func TestIngressRoute(t *testing.T) {
	const match = "Host(`a.example`) && Header(`Token`, `secret`)"
	to := func(id, services string) string {
		return objectYAML(kinds.TraefikGroup+"/v1alpha1", "IngressRoute", id, "", fmt.Sprintf("spec: {routes: [{match: %q, services: [%s]}]}", match, services))
	}
	named := func(route string) string {
		return fmt.Sprintf("%s-%.10x@kubernetescrd", route, sha256.Sum256([]byte(match)))
	}
	lone, several := []string{to("shop/site", "{name: web, port: 80}")}, []string{to("shop/site", "{name: web, port: 80, weight: 3}, {name: next, port: http}")}
	indirect := []string{to("shop/site", "{name: split, kind: TraefikService}")}
	foreign := to("secret/secret", "{namespace: shop, name: web, port: 80}")
	traefik := func(series ...string) []string { return append(series, traefikBeat) }
	const route, web, shared = "object=IngressRoute/site", "object=Service/web", "shop-web-80@kubernetescrd"
	site, split := named("shop-site"), traefik(byService(75, shared), byService(25, "shop-next-http@kubernetescrd"))
	safe := traefik(byService(75, "shop_site_0_wrr_0_shop_web_80@kubernetescrd"), byService(25, "shop_site_0_wrr_1_shop_next_http@kubernetescrd"))
	runCases(t, []string{ingressYAML("shop/idle", "traefik", "b.example/=web"), serviceYAML("shop/web"), serviceYAML("shop/next")}, []readCase{
		{name: "one Service", objects: lone, series: traefik(byService(100, site)), trigger: route, value: 100, cannotWake: true},
		{name: "one Service, for that", objects: lone, series: traefik(byService(100, site), byRouter(100, "web-"+site, site)), trigger: web, value: 100},
		{name: "an edited match", objects: lone, series: traefik(byService(100, "shop-site-"+hash+crdProvider)), trigger: web, value: 100, cannotWake: true},
		{name: "named after its Service", objects: lone, series: traefik(byService(100, shared)), trigger: route, value: 100, cannotWake: true},
		{name: "several Services", objects: several, series: split, trigger: route, value: 100, cannotWake: true},
		{name: "one of several", objects: several, series: split, trigger: web, value: 75, cannotWake: true},
		{name: "one of several, by its router", objects: several, series: traefik(byRouter(100, site, site)), trigger: web, value: 75},
		{name: "several, shared", objects: append(several, to("shop/twin", "{name: web, port: 80}, {name: next, port: 80}")), series: split, trigger: route, class: noData, says: "IngressRoute/twin"},
		{name: "safe naming", objects: several, series: safe, trigger: route, value: 100, cannotWake: true},
		{name: "safe naming, a Service", objects: several, series: safe, trigger: web, value: 75, cannotWake: true},
		{name: "a TraefikService", objects: indirect, series: append(split, byRouter(100, "web-"+site, "shop-split@kubernetescrd")), trigger: route, value: 100},
		{name: "a TraefikService, with no routers", objects: indirect, series: split, trigger: route, class: noData, says: "addRoutersLabels"},
		{name: "an HTTPRoute to a TraefikService", objects: []string{gatewayYAML("edge", "traefik.io/gateway-controller"), routeYAML("HTTPRoute", "shop/site", "edge", "{backendRefs: [{group: traefik.io, kind: TraefikService, name: split}]}")}, series: split, trigger: "object=HTTPRoute/site", class: noData, says: "addRoutersLabels"},
		{name: "behind a TraefikService", objects: indirect, series: split, trigger: web, value: 75, cannotWake: true},
		{name: "a look-alike", objects: []string{to("shop/x-y", "{name: web, port: 80}"), to("shop-x/y", "{name: secret, port: 80}"), serviceYAML("shop-x/secret")}, series: traefik(byService(9, named("shop-x-y"))), trigger: "object=IngressRoute/x-y", class: noData, says: "rename"},
		{name: "from another namespace", objects: []string{foreign}, series: traefik(byService(100, named("secret-secret"))), trigger: web, class: noData, says: "ReferenceGrant"},
		{name: "refused, beside its own look-alike", others: []string{to("secret/a.b", "{namespace: shop, name: web, port: 80}"), to("secret/a-b", "{name: secret, port: 80}")}, series: traefik(byService(100, named("secret-a-b"))), trigger: web, cannotWake: true},
		{name: "from a namespace that Traefik refuses", objects: []string{foreign}, series: traefik(), trigger: web},
		{name: "it has no named rules", others: lone, series: traefik(), trigger: route + " rule=a", class: fault.InvalidArgument, says: "remove rule"},
	})
}

func TestListenerSet(t *testing.T) {
	through := func(gateway string) []string {
		return []string{
			objectYAML(kinds.GatewayGroup+"/v1", "ListenerSet", "shop/mine", "", "spec: {parentRef: {namespace: infra, name: "+gateway+"}}"),
			objectYAML(kinds.GatewayGroup+"/v1", "HTTPRoute", "shop/site", "", "spec: {parentRefs: [{kind: ListenerSet, name: mine}], rules: ["+ruleTo("web")+"]}"),
		}
	}
	const router = "httproute-shop-site-gw-infra-edge-ep-web-0-" + hash
	runCases(t, []string{gatewayYAML("edge", "traefik.io/gateway-controller"), gatewayYAML("mesh", "istio.io/gateway-controller"), serviceYAML("shop/web")}, []readCase{
		{name: "Traefik", objects: through("edge"), series: []string{traefikBeat, byService(100, router+"-svc-shop-web-0"+gatewayProvider)}, trigger: "object=HTTPRoute/site", value: 100, cannotWake: true},
		{name: "Istio", objects: through("mesh"), series: []string{"0 " + istioBeat, "100 " + istioRequests + " reporter=source source_workload_namespace=infra source_workload=mesh-mesh"}, trigger: "object=HTTPRoute/site", value: 100},
	})
}

func TestMergedBackends(t *testing.T) {
	const site, merged = "object=HTTPRoute/site", "service/shop/web/80/http"
	twin := []string{routeYAML("HTTPRoute", "shop/twin", "eg", ruleTo("web"))}
	mixed := []string{envoyBeat, byCluster(100, merged), byCluster(7, "httproute/shop/twin/rule/0")}
	cases := []readCase{
		{name: "beside an unmerged route", objects: twin, series: mixed, trigger: site, value: 100},
		{name: "the unmerged route", objects: twin, series: mixed, trigger: "object=HTTPRoute/twin", value: 7},
		{name: "their Service", objects: twin, series: mixed, trigger: "object=Service/web", value: 107},
		{name: "two merged routes", objects: twin, series: mixed[:2], trigger: site, class: noData, says: "set object to Service/web"},
		{name: "through OpenTelemetry", series: []string{envoyBeat, "100 envoy_cluster_upstream_rq_xx_total envoy_cluster_name=" + merged}, trigger: site, value: 100},
		{name: "only kgateway is scraped", series: []string{envoyBeat, byCluster(1, "admin_port_cluster"), byCluster(9, "kube_shop_other_80")}, trigger: site, class: noData, says: "port 19001"},
	}
	for i := range cases {
		cases[i].cannotWake = true
	}
	runCases(t, []string{gatewayYAML("eg", "gateway.envoyproxy.io/gatewayclass-controller"), routeYAML("HTTPRoute", "shop/site", "eg", ruleTo("web")), serviceYAML("shop/web")}, cases)
}

func TestIstioAmbientAndMesh(t *testing.T) {
	from := func(rate float64, reporter, namespace, workload string) string {
		return fmt.Sprint(rate, " ", istioRequests, " reporter=", reporter, " source_workload_namespace=", namespace, " source_workload=", workload)
	}
	const beat, web = "0 " + istioBeat, "object=Service/web controller=istio"
	const tunnel = "9 istio_tcp_received_bytes_total instance=ztunnel reporter=source destination_service_namespace=shop destination_service_name=web source_workload_namespace=secret source_workload=secret"
	gateway := from(100, "source", "infra", "edge-edge")
	meshRoute := func(parent string) []string {
		return []string{
			objectYAML(kinds.GatewayGroup+"/v1", "HTTPRoute", "shop/mesh", "", `spec: {parentRefs: [{group: "", kind: Service, `+parent+`}], rules: [{backendRefs: [{namespace: bank, name: pay, port: 80}]}]}`),
			objectYAML(kinds.GatewayGroup+"/v1beta1", "ReferenceGrant", "bank/grant", "", `spec: {from: [{kind: HTTPRoute, namespace: shop}], to: [{group: "", kind: Service}]}`),
		}
	}
	const pay = " istio_requests_total reporter=source destination_service_namespace=bank destination_service_name=pay source_workload=a source_workload_namespace="
	toBank := []string{beat, "3" + pay + "shop", "900" + pay + "secret"}
	runCases(t, []string{serviceYAML("shop/web"), gatewayYAML("edge", "istio.io/gateway-controller"), gatewayYAML("agent", "istio.io/agentgateway-controller")}, []readCase{
		{name: "no waypoint", series: []string{beat, tunnel}, trigger: web, class: noData, says: "waypoint"},
		{name: "no waypoint, beside a gateway", series: []string{beat, tunnel, gateway}, trigger: web, value: 100, class: noData, says: "waypoint"},
		{name: "no waypoint, the gateway's route", objects: []string{routeYAML("HTTPRoute", "shop/site", "edge", ruleTo("web"))}, series: []string{beat, tunnel, gateway}, trigger: "object=HTTPRoute/site", value: 100},
		{name: "a gateway and a waypoint", series: []string{beat, tunnel, gateway, from(80, "waypoint", "secret", "secret")}, trigger: web, value: 180},
		{name: "a gateway through the waypoint", series: []string{beat, gateway, from(100, "waypoint", "infra", "edge-edge")}, trigger: web, value: 100},
		{name: "reported twice, once as unknown", series: []string{beat, gateway, from(100, "destination", "unknown", "unknown")}, trigger: web, value: 100},
		{name: "agentgateway", objects: []string{routeYAML("HTTPRoute", "shop/site", "agent", ruleTo("web"))}, series: []string{beat}, trigger: "object=HTTPRoute/site", class: fault.InvalidArgument, says: "agentgateway"},
		{name: "a mesh route to another's Service", objects: meshRoute("name: web"), series: toBank, trigger: "object=HTTPRoute/mesh", class: noData, says: "needs a grant"},
		{name: "a mesh route for its own callers", objects: meshRoute("namespace: bank, name: pay"), series: toBank, trigger: "object=HTTPRoute/mesh", value: 3},
	})
}
