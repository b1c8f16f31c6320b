package traffic

import (
	"fmt"
	"testing"

	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
)

var acme = config.TrafficController{
	Name: "acme", Classes: []string{"acme.example.com/ingress"}, Requests: "acme_requests_total", Alive: "acme_build_info",
	Errors:  &config.LabelPattern{Label: "code", Matches: "5.."},
	Latency: &config.LatencyBuckets{Histogram: "acme_duration_ms", Unit: "ms"},
	Match:   []map[string]string{{"upstream": "{namespace}-{service}-{port}"}},
}

func TestADescribedController(t *testing.T) {
	const alive, site, web = "0 acme_build_info", "object=Ingress/site", " upstream=shop-web-80"
	to := func(rate float64, upstream string) string {
		return fmt.Sprint(rate, " acme_requests_total code=200 upstream=", upstream)
	}
	busy := []string{
		alive, to(90, "shop-web-80"), "10 acme_requests_total code=503" + web, to(7, "shop-web-81"), to(900, "shop-web-admin-80"),
		"0 acme_duration_ms_bucket le=100" + web, "100 acme_duration_ms_bucket le=500" + web, "100 acme_duration_ms_bucket le=+Inf" + web,
	}
	byName := objectYAML("networking.k8s.io/v1", "Ingress", "shop/named", "", "spec: {ingressClassName: edge, defaultBackend: {service: {name: web, port: {name: admin}}}}")
	lookAlike := []string{ingressYAML("shop/x", "edge", "a.example/=secret-x"), ingressYAML("shop-secret/secret", "edge", "b.example/=x")}
	runCases(t, []string{
		ingressClassYAML("edge", "acme.example.com/ingress"), ingressYAML("shop/site", "edge", "a.example/=web"), serviceYAML("shop/web"), serviceYAML("shop/web-admin"), serviceYAML("shop/bare"),
	}, []readCase{
		{name: "requests", series: busy, trigger: site, value: 100},
		{name: "errors", series: busy, trigger: site + " measure=errors", value: 10},
		{name: "latency", series: busy, trigger: site + " measure=latency quantile=0.5", value: 0.3, active: true},
		{name: "a window of its own", series: busy, trigger: site + " window=7m controller=ACME", value: 100},
		{name: "capitals, with a window of its own", series: []string{alive, to(100, "SHOP-WEB-80")}, trigger: site + " window=7m", value: 100},
		{name: "a port by its name", objects: []string{byName}, series: busy, trigger: "object=Ingress/named", value: 7},
		{name: "a Service, on all its ports", series: busy, trigger: "object=Service/web", value: 107},
		{name: "a Service with no route", series: []string{alive, to(3, "shop-bare-80")}, trigger: "object=Service/bare controller=acme", value: 3},
		{name: "idle", series: []string{alive, to(900, "shop-web-admin-80")}, others: []string{}, trigger: site},
		{name: "a wrong name for the counter", series: []string{alive, "9 acme_request_total" + web}, trigger: site, finding: "CounterNotFound"},
		{name: "a wrong label for errors", series: []string{alive, "9 acme_requests_total status=503" + web}, trigger: site + " measure=errors", class: noData, says: "errors.label"},
		{name: "a wrong label to match", series: []string{alive, "9 acme_requests_total backend=shop-web-80"}, trigger: site, class: noData, says: `{upstream=""}`},
		{name: "not scraped", series: []string{"0 up"}, trigger: site, class: noData, says: "acme_build_info"},
		{name: "a pod is down", series: append(busy, "0 acme_build_info instance=b", "down up instance=b"), trigger: site, value: 100, gap: "fails to scrape", finding: "ControllerPartlyScraped"},
		{name: "a wrong template", series: []string{alive, to(100, "shop/web:80")}, trigger: site, class: noData, says: "correct its match"},
		{name: "two routes to one Service", objects: []string{ingressYAML("shop/twin", "edge", "b.example/=web")}, series: busy, trigger: site, class: noData, says: "set object to that"},
		{name: "a copy for another controller", objects: []string{ingressYAML("shop/twin", "nginx", "a.example/=web")}, series: busy, trigger: site, value: 100},
		{name: "a look-alike", objects: append(lookAlike, serviceYAML("shop-secret/x")), series: []string{alive, to(9, "shop-secret-x-80")}, trigger: "object=Ingress/x", class: noData, says: "another namespace"},
	})
}

func TestShippedControllers(t *testing.T) {
	ingress := func(id string) []string {
		return []string{ingressClassYAML("edge", id), ingressYAML("shop/site", "edge", "a.example/=web")}
	}
	route := func(id string) []string {
		return []string{gatewayYAML("edge", id), routeYAML("HTTPRoute", "shop/site", "edge", weightedRule, ruleTo("web"), "{name: again, backendRefs: [{name: web, port: 80}]}")}
	}
	const (
		site, httpRoute, web = "object=Ingress/site", "object=HTTPRoute/site", "object=Service/web"
		members              = "0 envoy_cluster_membership_total envoy_cluster_name="
		cilium, contour      = members + "xds-grpc-cilium", members + "projectcontour_contour_8001"
		kong, byRoute        = "0 kong_node_info", " kong_http_requests_total code=200 route="
		haproxy, byProxy     = "0 haproxy_process_build_info", " haproxy_backend_http_responses_total code=2xx proxy="
		f5                   = "0 nginx_ingress_controller_nginx_last_reload_status"
		byResource           = " nginx_ingress_controller_upstream_server_response_latency_ms_count resource_namespace=shop service=metrics exported_service=web resource_type="
	)
	kongIngress, kongRoute := ingress("ingress-controllers.konghq.com/kong"), route("konghq.com/kic-gateway-controller")
	kongRules := []string{kong, "80" + byRoute + "httproute.shop.site.0.0", "20" + byRoute + "httproute.shop.site.1.0"}
	f5Ingress, f5Series := ingress("nginx.org/ingress-controller"), []string{f5, "100" + byResource + "ingress resource_name=site", "7" + byResource + "virtualserver resource_name=vs"}
	runCases(t, []string{serviceYAML("shop/web"), serviceYAML("shop/next")}, []readCase{
		{name: "Cilium", objects: ingress("cilium.io/ingress-controller"), series: []string{cilium, byCluster(100, "kube-system/cilium-ingress/shop_web_80")}, trigger: site, value: 100},
		{name: "Cilium's gateway", objects: route("io.cilium/gateway-controller"), series: []string{cilium, byCluster(75, "infra/cilium-gateway-edge/shop_web_80"), byCluster(25, "infra/cilium-gateway-edge/shop_next_80")}, trigger: httpRoute, value: 100},
		{name: "Cilium's gateway in another namespace", series: []string{cilium, byCluster(100, "secret/cilium-gateway-secret/shop_web_80")}, trigger: web + " controller=cilium", value: 100},
		{name: "Cilium, idle", objects: ingress("cilium.io/ingress-controller"), series: []string{cilium, byCluster(1, "/envoy-admin")}, trigger: site},
		{name: "Contour", objects: []string{ingressYAML("shop/site", "contour", "a.example/=web")}, series: []string{contour, byCluster(100, "shop_web_80")}, trigger: site, value: 100},
		{name: "Contour's HTTPProxy", series: []string{contour, byCluster(100, "shop_web_80")}, trigger: web + " controller=contour", value: 100},
		{name: "Contour, idle beside kgateway", objects: ingress("projectcontour.io/contour"), series: []string{contour, byCluster(1, "projectcontour_envoy-admin_9001"), byCluster(9, "kube_shop_web_80") + " instance=b"}, trigger: site},
		{name: "kgateway", objects: route("kgateway.dev/kgateway"), series: []string{envoyBeat, byCluster(60, "kube_shop_web_80"), byCluster(40, "kube_shop_web_gw_backend_client_cert_infra_edge_80")}, trigger: web, value: 100},
		{name: "kgateway, a rule that shares its Service", objects: route("kgateway.dev/kgateway"), series: []string{envoyBeat, byCluster(60, "kube_shop_web_80")}, trigger: httpRoute + " rule=to-web", class: noData, says: "its other rules"},
		{name: "only Envoy Gateway is scraped", objects: route("kgateway.dev/kgateway"), series: []string{envoyBeat, members + "prometheus_stats"}, trigger: web, class: noData, says: "port 9091"},
		{name: "Kong", objects: kongIngress, series: []string{kong, "60" + byRoute + "shop.site.web.a.example.80", "40" + byRoute + "shop.site.web..http", "900" + byRoute + "shop.site2.web2.b.example.80"}, trigger: site, value: 100},
		{name: "Kong, a route", objects: kongRoute, series: kongRules, trigger: httpRoute, value: 100},
		{name: "Kong, a Service by weight", objects: kongRoute, series: kongRules, trigger: web, value: 80},
		{name: "Kong's expression router", objects: kongRoute, series: []string{kong, "80" + byRoute + "httproute.shop.site.a.example.0.0"}, trigger: web, value: 60},
		{name: "Kong, merged rules", objects: kongRoute, series: kongRules, trigger: httpRoute + " rule=again", class: noData, says: "remove rule"},
		{name: "Kong, idle beside requests for no route", objects: kongIngress, series: []string{kong, "9 kong_http_requests_total code=404"}, trigger: site},
		{name: "Kong with no label route", objects: kongIngress, series: []string{kong, "9 kong_http_requests_total code=200 service=shop.web.80"}, trigger: site, class: noData, says: "shop.web.80"},
		{name: "Kong, by default", objects: kongIngress, series: []string{kong}, trigger: site, class: noData, says: "status_code_metrics"},
		{name: "HAProxy", objects: ingress("haproxy.org/ingress-controller/haproxy"), series: []string{haproxy, "100" + byProxy + "shop_svc_web_http", "7" + byProxy + "shop_svc_web_admin"}, trigger: site, value: 100},
		{name: "HAProxy, a Service named like its own", objects: []string{serviceYAML("shop/prometheus")}, series: []string{haproxy, "100" + byProxy + "shop_svc_prometheus_http"}, trigger: "object=Service/prometheus controller=haproxy", value: 100},
		{name: "HAProxy 3.0", objects: ingress("haproxy.org/ingress-controller"), series: []string{haproxy, "100" + byProxy + "shop_web_http"}, trigger: site, value: 100},
		{name: "HAProxy, a standalone backend", objects: append(ingress("haproxy.org/ingress-controller"), ingressYAML("shop/twin", "edge", "b.example/=web")), series: []string{haproxy, "100" + byProxy + "shop_site_svc_web_http", "7" + byProxy + "shop_svc_web_http"}, trigger: site, value: 100},
		{name: "HAProxy's latency", objects: ingress("haproxy.org/ingress-controller"), series: []string{haproxy}, trigger: site + " measure=latency", class: fault.InvalidArgument, says: "measure: requests"},
		{name: "F5", objects: f5Ingress, series: f5Series, trigger: site, value: 100, cannotWake: true},
		{name: "F5, with a VirtualServer", objects: f5Ingress, series: f5Series, trigger: web, value: 107, cannotWake: true},
		{name: "F5, by default", objects: f5Ingress, series: []string{f5}, trigger: site, class: noData, says: "enableLatencyMetrics"},
	})
}
