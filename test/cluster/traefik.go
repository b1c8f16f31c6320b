package cluster

import (
	"context"
	"fmt"
	"strings"
)

// TraefikClass names both the IngressClass and the GatewayClass of Traefik. Its
// Gateway has that name too, in a namespace of that name, and takes any route.
const TraefikClass = "traefik"

// TakenOverClass is an IngressClass of ingress-nginx that Traefik serves too.
const TakenOverClass = "ingress-nginx-taken-over"

// traefikCRDs returns Traefik's kinds, with no schema. Traefik waits for all of them.
func traefikCRDs() string {
	var documents []string
	for _, kind := range strings.Fields("IngressRoute IngressRouteTCP IngressRouteUDP Middleware MiddlewareTCP ServersTransport ServersTransportTCP TLSOption TLSStore TraefikService") {
		documents = append(documents, fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]ss.traefik.io},
  spec: {group: traefik.io, scope: Namespaced, names: {plural: %[1]ss, kind: %[2]s},
    versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, strings.ToLower(kind), kind))
	}
	return strings.Join(documents, "\n---\n")
}

const traefikObjects = `
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: %[1]s}
spec: {controller: traefik.io/ingress-controller}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: %[3]s}
spec: {controller: k8s.io/%[3]s}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: %[1]s}
spec: {controllerName: traefik.io/gateway-controller}
---
apiVersion: v1
kind: Namespace
metadata: {name: %[1]s}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: %[1]s, namespace: %[1]s}
spec:
  gatewayClassName: %[1]s
  listeners: [{name: web, protocol: HTTP, port: %[2]d, allowedRoutes: {namespaces: {from: All}}}]
`

// Traefik is a real Traefik that serves the cluster's Ingresses and routes, with
// router metrics on.
//
// EndpointSlices refuse loopback addresses, so no Service has endpoints. To answer
// requests, annotate it traefik.io/service.nativelb (for an Ingress,
// traefik.ingress.kubernetes.io/service.nativelb) and listen on its cluster IP,
// which is on loopback.
type Traefik struct {
	*Process
	// Web takes requests, and Metrics is for Prometheus.
	Web, Metrics Address
}

// Traefik starts Traefik, with its own CRDs and the Gateway API's.
func (c *Cluster) Traefik(ctx context.Context) (*Traefik, error) {
	return once(c, "traefik", func() (_ *Traefik, err error) {
		t := &Traefik{Web: FreeAddress(), Metrics: FreeAddress()}
		if err := c.InstallCRDs(ctx, GatewayCRDs, TraefikCRDs); err != nil {
			return nil, err
		}
		if err := c.TryApply(ctx, "", fmt.Sprintf(traefikObjects, TraefikClass, t.Web, TakenOverClass)); err != nil {
			return nil, err
		}
		t.Process, err = c.StartProcess(ctx, Command{
			Program: "traefik",
			Args: []string{
				"--global.checkNewVersion=false",
				"--global.sendAnonymousUsage=false",
				"--entryPoints.web.address=" + t.Web.String(),
				"--entryPoints.metrics.address=" + t.Metrics.String(),
				"--metrics.prometheus.entryPoint=metrics",
				"--metrics.prometheus.addRoutersLabels=true",
				"--providers.providersThrottleDuration=100ms",
				"--providers.kubernetesIngress.allowEmptyServices=true",
				"--providers.kubernetesGateway=true",
				"--providers.kubernetesCRD.allowEmptyServices=true",
				"--providers.kubernetesIngressNGINX.controllerClass=k8s.io/" + TakenOverClass,
				"--providers.kubernetesIngressNGINX.ingressClass=" + TakenOverClass,
			},
			// In a pod, Traefik would prefer the cluster that runs the tests.
			Env:   []string{"KUBECONFIG=" + c.Kubeconfig, "KUBERNETES_SERVICE_HOST="},
			Ready: HTTPReady(t.Metrics.URL() + "/metrics"),
		})
		return t, err
	})
}
