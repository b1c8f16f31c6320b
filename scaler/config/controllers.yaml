# The controllers that farscale ships as data. Their names and labels come from each project's source.
traffic:
  controllers:
    - name: cilium
      classes: [cilium.io/ingress-controller, io.cilium/gateway-controller]
      classNames: [cilium]
      requests: envoy_cluster_upstream_rq_xx
      errors: &envoyErrors {label: envoy_response_code_class, matches: "5"}
      latency: &envoyLatency {histogram: envoy_cluster_upstream_rq_time, unit: ms}
      alive: envoy_cluster_membership_total{envoy_cluster_name="xds-grpc-cilium"}
      match: # The port is as the route wrote it.
        - envoy_cluster_name: "*/cilium-*/{namespace}_{service}_{port}"
        - envoy_cluster_name: "*/cilium-*/{namespace}_{service}_{portName}"
      only: {label: envoy_cluster_name, matches: "[a-z0-9-]+/cilium-[a-z0-9.-]+/.+"}
      ignore: {label: envoy_cluster_name, matches: "xds-grpc-cilium|/?envoy-admin|(in|e)gress-cluster(-tls)?"}
      separateGateways: true
      howToScrape: scrape port 9964 of the cilium-envoy pods

    - name: contour
      classes: [projectcontour.io/*]
      classNames: [contour]
      requests: envoy_cluster_upstream_rq_xx
      errors: *envoyErrors
      latency: *envoyLatency
      alive: envoy_cluster_membership_total{envoy_cluster_name=~"[a-z0-9-]+_contour_[0-9]+"}
      match: {envoy_cluster_name: "{namespace}_{service}_{port}"}
      only: {label: envoy_cluster_name, matches: "[a-z0-9-]+_[a-z0-9-]+_[0-9]+"}
      ignore: {label: envoy_cluster_name, matches: "[a-z0-9-]+_(contour|envoy-admin|service-stats)_[0-9]+|extension_.+"}
      separateGateways: true
      howToScrape: scrape /stats/prometheus on port 8002 of its Envoy pods

    - name: kgateway
      classes: [kgateway.dev/kgateway]
      classNames: [kgateway]
      requests: envoy_cluster_upstream_rq_xx
      errors: *envoyErrors
      latency: *envoyLatency
      alive: envoy_cluster_membership_total{envoy_cluster_name="xds_cluster"}
      aliveUnless: envoy_cluster_membership_total{envoy_cluster_name=~"prometheus_stats|(http|grpc)route/.+"} # Envoy Gateway's.
      matchByKind:
        HTTPRoute: &kgateway
          - envoy_cluster_name: "kube_{namespace}_{service}_{port}"
          - envoy_cluster_name: "kube_{namespace}_{service}_gw_*_{port}" # With a client certificate.
        GRPCRoute: *kgateway
        Service: *kgateway
      only: {label: envoy_cluster_name, matches: "kube_.+"}
      ignore: {label: envoy_cluster_name, matches: "xds_cluster|admin_port_cluster|gateway_proxy_sds"}
      separateGateways: true
      howToScrape: set stats.enabled, and scrape /metrics on port 9091 of the gateway's pods

    - name: kong
      classes: [ingress-controllers.konghq.com/kong, konghq.com/kic-gateway-controller]
      classNames: [kong]
      requests: kong_http_requests_total
      errors: {label: code, matches: "5.."}
      latency: {histogram: kong_request_latency_ms, unit: ms}
      alive: kong_node_info
      matchByKind:
        Ingress:
          - route: "{namespace}.{name}.{service}.*"
          - {route: "{namespace}.{name}", service: "{namespace}.{service}.*"} # A default backend.
        HTTPRoute: &kong
          - route: "{kind}.{namespace}.{name}.{rule}.*"
          - route: "{kind}.{namespace}.{name}.*.{rule}.*" # The expression router adds the host.
        GRPCRoute: *kong
      ignore: {label: route, matches: "^$"} # Requests that match no route.
      offByDefault: true
      howToScrape: enable its prometheus plugin globally, with status_code_metrics and latency_metrics, and scrape its status port

    - name: haproxy
      classes: [haproxy.org/ingress-controller, haproxy.org/ingress-controller/*]
      classNames: [haproxy]
      requests: haproxy_backend_http_responses_total
      errors: {label: code, matches: 5xx}
      alive: haproxy_process_build_info
      matchByKind:
        Ingress: &haproxy
          - proxy: "{namespace}_svc_{service}_{portName}"
          - proxy: "{namespace}_{service}_{portName}" # Up to 3.1.10.
          - proxy: "{namespace}_{name}_svc_{service}_{portName}" # A standalone backend.
        Service: *haproxy
      ignore: {label: proxy, matches: ".+_(default-local-service|prometheus)_.+|stats|healthz"}
      howToScrape: scrape /metrics on port 1024 of its pods

    - name: f5-nginx
      classes: [nginx.org/ingress-controller]
      requests: nginx_ingress_controller_upstream_server_response_latency_ms_count
      errors: {label: code, matches: "5.."}
      latency: {histogram: nginx_ingress_controller_upstream_server_response_latency_ms, unit: ms}
      alive: nginx_ingress_controller_nginx_last_reload_status
      matchByKind:
        Ingress: {resource_type: ingress, resource_namespace: "{namespace}", resource_name: "{name}", service: "{service}"}
        Service: {resource_type: "virtualserver*", resource_namespace: "{namespace}", service: "{service}"}
      offByDefault: true
      cannotWake: F5 NGINX counts no request that reaches no pod
      howToScrape: set controller.enableLatencyMetrics and prometheus.create in its chart, and scrape port 9113
