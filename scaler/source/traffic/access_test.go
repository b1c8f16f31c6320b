package traffic_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/farscale/farscale/internal/enginetest"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/engine"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/sourcetest"
	"github.com/farscale/farscale/scaler/source/traffic"
	fake "github.com/farscale/farscale/test/yandex"
)

// shopTriggers read every kind of object of shop(), through every controller.
var shopTriggers = []struct {
	object, keys string
	value        float64
}{
	{object: "Ingress/nginx", value: 1},
	{object: "Ingress/traefik", value: 2},
	{object: "HTTPRoute/envoy", value: 4},
	{object: "HTTPRoute/istio", value: 8},
	{object: "Service/web", value: 1 + 2 + 4 + 16},
	{object: "Service/meshed", keys: "controller=istio", value: 8},
	{object: "Service/annotated", value: 32},
	{object: "Service/by-policy", value: 32},
	{object: "HTTPRoute/by-policy", value: 32},
	{object: "Ingress/gwin", value: 32},
	{object: "IngressBackendGroup/group", value: 32},
	{object: "IngressBackendGroup/group", keys: "controller=gwin", value: 32},
}

// shop returns a namespace with each controller in it, and the backends that have their traffic.
// No reading depends on an object that is called unrelated.
func shop(t *testing.T) ([]string, config.Config) {
	t.Helper()
	gwin := func(kind, name, spec string) string {
		return traffic.ObjectYAML(kinds.GwinGroup+"/v1", kind, "shop/"+name, "", "spec: {"+spec+"}")
	}
	objects := []string{
		traffic.ServiceYAML("shop/web"), traffic.ServiceYAML("shop/meshed"), traffic.ServiceYAML("shop/by-policy"),
		traffic.IngressYAML("shop/nginx", "nginx", "a.example/=web"), traffic.IngressYAML("shop/traefik", "traefik", "b.example/=web"),
		traffic.GatewayYAML("eg", "gateway.envoyproxy.io/gatewayclass-controller"), traffic.RouteYAML("HTTPRoute", "shop/envoy", "eg", traffic.RuleTo("web")),
		traffic.GatewayYAML("istio", "istio.io/gateway-controller"), traffic.RouteYAML("HTTPRoute", "shop/istio", "istio", traffic.RuleTo("meshed")),
		traffic.GrantYAML("guest"), traffic.RouteYAML("HTTPRoute", "guest/visit", "eg", traffic.ForeignRule),

		traffic.Annotated(traffic.ServiceYAML("shop/annotated"), "gwin.yandex.cloud/attach.targetGroup.id: tg"),
		gwin("ServicePolicy", "p", "targetRefs: [{kind: Service, name: by-policy}], policy: {attach: {targetGroup: {id: tg}}}"),
		traffic.RouteYAML("HTTPRoute", "shop/by-policy", "absent", traffic.RuleTo("by-policy")),
		gwin("RoutePolicy", "p", "targetRefs: [{kind: HTTPRoute, name: by-policy}], policy: {rule: {to-by-policy: {attach: {backendGroup: {id: bg}}, backend: {'0': {albBackendName: here}}}}}"),
		gwin("IngressBackendGroup", "group", "attach: {backendGroup: {id: bg}}, backends: [{name: here, backendRef: {name: web}}]"),
		traffic.ObjectYAML("networking.k8s.io/v1", "Ingress", "shop/gwin", "", "spec: {defaultBackend: {resource: {kind: IngressBackendGroup, name: group}}}"),

		traffic.IngressYAML("shop/unrelated", "traefik", "c.example/=other"), traffic.IngressYAML("guest/unrelated", "traefik", "d.example/=web"),
		traffic.RouteYAML("HTTPRoute", "guest/unrelated", "eg", traffic.RuleTo("web")),
		traffic.RouteYAML("HTTPRoute", "stranger/unrelated", "eg", traffic.ForeignRule),
		strings.Replace(traffic.GrantYAML("somebody"), `"grant"`, "unrelated", 1),
	}
	cfg := traffic.ConfigAnswering(t, traffic.Scraped(
		"requests 1 namespace=shop ingress=nginx service=web",
		"requests 2 service=shop-web-80@kubernetes",
		"requests 4 envoy_cluster_name=httproute/shop/envoy/rule/0",
		"requests 8 reporter=source destination_service_namespace=shop destination_service_name=meshed source_workload_namespace=infra source_workload=istio-istio",
		"requests 16 envoy_cluster_name=httproute/guest/visit/rule/0",
	))
	cloud := fake.New(t)
	cloud.AddTargetGroups(fake.TargetGroup{ID: "tg"})
	cloud.AddBackendGroups(fake.BackendGroup{ID: "bg", Backends: []fake.Backend{{Name: "here", TargetGroups: []string{"tg"}}, {Name: "there"}}})
	cloud.SetRows(slices.Concat(fake.Requests("bg", "here", 32), fake.Requests("bg", "there", 64))...)
	cfg.Yandex = cloud.Config(map[string][]string{"shop": {"*"}})
	return objects, cfg
}

// withWrongClaim is a source whose triggers claim another object than the one that they read.
type (
	withWrongClaim struct{ source.Source }
	wrongClaim     struct{ source.Trigger }
)

func (s withWrongClaim) Parse(m *source.Metadata) source.Trigger {
	return wrongClaim{s.Source.Parse(m)}
}

func (wrongClaim) Claims() []source.Claim {
	return []source.Claim{{Object: kube.Ref{Kind: "Service", Name: "granted"}}}
}

func TestAnotherNamespaceNeedsAGrantOnTheObject(t *testing.T) {
	objects, cfg := shop(t)
	sources := enginetest.Sources(t, cfg)
	mistaken := map[string]source.Source{"traffic": withWrongClaim{sources["traffic"]}}
	for _, c := range shopTriggers {
		t.Run(c.object+" "+c.keys, func(t *testing.T) {
			read := func(granted string, sources map[string]source.Source) (engine.Result, *source.Evidence, error) {
				namespace := fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: shop, annotations: {%sreader: %s}}}", engine.GrantPrefix, granted)
				view := sourcetest.View(t, append([]string{namespace}, objects...)...)
				return enginetest.WithSources(t, view, cfg, sources).Explain(t.Context(), traffic.CallerIn("reader", "source=traffic namespace=shop object="+c.object+" "+c.keys))
			}
			got, evidence, err := read(c.object, sources)
			if err != nil || got.Value != c.value {
				t.Errorf("with a grant: %v, %v; want %v", got.Value, err, c.value)
			}
			if shown := fmt.Sprint(evidence); strings.Contains(shown, "visit") || strings.Contains(shown, "unrelated") {
				t.Errorf("a route that was not granted is named: %s", shown)
			}
			_, _, err = read("Service/granted", sources)
			sourcetest.WantFault(t, err, fault.PermissionDenied, "has not granted")
			_, _, err = read("Service/granted", mistaken)
			sourcetest.WantFault(t, err, fault.PermissionDenied, "without asking for a grant")
		})
	}
}

func TestASnapshotHasWhatTheReadingNeedsAndNoOtherRoute(t *testing.T) {
	objects, cfg := shop(t)
	sources := enginetest.Sources(t, cfg)
	for _, c := range shopTriggers {
		t.Run(c.object+" "+c.keys, func(t *testing.T) {
			caller := traffic.CallerIn("shop", "source=traffic object="+c.object+" "+c.keys)
			saved := traffic.SnapshotOf(t, objects, caller)
			if got, err := enginetest.WithSources(t, saved, cfg, sources).Read(t.Context(), caller); err != nil || got.Value != c.value {
				t.Errorf("%v, %v; want %v", got.Value, err, c.value)
			}
			for _, kind := range []string{"Ingress", "HTTPRoute", "ReferenceGrant"} {
				for _, namespace := range []string{"shop", "guest", "stranger"} {
					cluster := kube.Reader{View: saved}
					ref, err := cluster.Resolve(t.Context(), kube.Ref{Kind: kind, Name: "unrelated"})
					if err == nil {
						_, err = cluster.Object(t.Context(), namespace, ref)
					}
					if fault.ClassOf(err) != fault.NotFound {
						t.Errorf("%s %s/unrelated was saved: %v", kind, namespace, err)
					}
				}
			}
		})
	}
}
