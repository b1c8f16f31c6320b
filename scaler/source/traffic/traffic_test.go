package traffic

import (
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/common/model"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

func TestParse(t *testing.T) {
	s := sourceAnswering(t, nil)
	for trigger, want := range map[string]source.Spec{
		"object=ing/shop": {Measure: "requests", Target: 100},
		"OBJECT=Ingress/Shop Measure=ERRORS window=1H":        {Measure: "errors", Target: 100},
		"object=svc/web measure=latency quantile=.99":         {Measure: "latency", Target: 100, Level: true},
		"object=httproutes/shop controller=Gwin backend=blue": {Measure: "requests", Target: 100},
		"object=ing/shop controller=not-configured-yet":       {Measure: "requests", Target: 100},
		"object=ing/shop server=not-configured-yet":           {Measure: "requests", Target: 100},
	} {
		m := source.NewMetadata(callerIn("shop", trigger).Metadata)
		if got := s.Parse(m).Spec(); got != want || m.Err() != nil {
			t.Errorf("%s: %+v, %v; want %+v", trigger, got, m.Err(), want)
		}
	}
	for trigger, says := range map[string]string{
		"":                                           "object is missing",
		"object=shop":                                "like Deployment/web",
		"object=ing/a measure=request":               "requests",
		"object=ing/a controller=apisix":             "traffic.controllers",
		"object=ing/a controller=trafik":             "did you mean traefik",
		"object=ing/a window=29s":                    "from 30s to 1h",
		"object=ing/a window=61m":                    "from 30s to 1h",
		"object=ing/a window=120":                    "with a unit",
		"object=ing/a quantile=0.9":                  "only to measure: latency",
		`object=ing/a rule=a"}`:                      "rule:",
		"object=ing/a measure=latency quantile=95":   "write 0.95",
		"object=ing/a measure=latency quantile=NaN":  "write 0.95",
		"object=ing/a measure=latency quantile=0,95": "comma",
		"object=ing/a controller=istio backend=blue": "remove backend",
		"object=ing/a controller=gwin server=main":   "remove server",
	} {
		t.Run(trigger, func(t *testing.T) {
			sourcetest.WantFault(t, sourcetest.Read(t, s, nil, callerIn("shop", trigger)).Err, fault.InvalidArgument, says)
		})
	}
}

func TestDetection(t *testing.T) {
	const isDefault = `ingressclass.kubernetes.io/is-default-class: "true"`
	classless := ingressYAML("shop/shop", "", "a.example/=web")
	ofClass := func(class string) string { return ingressYAML("shop/shop", class, "a.example/=web") }
	// Each controller finds only its own row in the answer.
	answer := scraped(
		"requests 1 namespace=shop ingress=shop service=web",
		"requests 20 service=shop-web-80@kubernetes",
		"requests 300 envoy_cluster_name=httproute/shop/shop/rule/0",
	)
	envoy := []string{gatewayYAML("edge", "gateway.envoyproxy.io/gatewayclass-controller"), routeYAML("HTTPRoute", "shop/shop", "edge", ruleTo("web"))}
	const ingress, service, route = "object=Ingress/shop", "object=Service/web", "object=HTTPRoute/shop"
	cases := []readCase{
		{name: "by class", objects: []string{ofClass("public"), ingressClassYAML("public", "k8s.io/ingress-nginx")}, trigger: ingress, value: 1},
		{name: "a second install", objects: []string{ofClass("inner"), ingressClassYAML("inner", "k8s.io/internal-ingress-nginx")}, trigger: ingress, value: 1},
		{name: "the class beats its name", objects: []string{ofClass("nginx"), ingressClassYAML("nginx", "traefik.io/ingress-controller")}, trigger: ingress, value: 20, cannotWake: true},
		{name: "legacy annotation", objects: []string{annotated(classless, "kubernetes.io/ingress.class: nginx")}, trigger: ingress, value: 1},
		{name: "default class", objects: []string{classless, annotated(ingressClassYAML("public", "k8s.io/ingress-nginx"), isDefault)}, trigger: ingress, value: 1},
		{name: "two default classes", objects: []string{classless, annotated(ingressClassYAML("a", "k8s.io/ingress-nginx"), isDefault), annotated(ingressClassYAML("b", "x.io/y"), isDefault)}, trigger: ingress, class: fault.InvalidArgument, says: "no single default"},
		{name: "no class", objects: []string{classless}, trigger: ingress, class: fault.InvalidArgument, says: "set controller"},
		{name: "named in the trigger", objects: []string{classless}, trigger: ingress + " controller=ingress-nginx", value: 1},
		{name: "named against the class", objects: []string{ofClass("traefik")}, trigger: ingress + " controller=ingress-nginx", value: 1, finding: "OtherController"},
		{name: "absent class", objects: []string{ofClass("gone")}, trigger: ingress, class: fault.InvalidArgument, says: "does not exist"},
		{name: "an unknown controller", objects: []string{ofClass("nginx"), ingressClassYAML("nginx", "apisix.apache.org/apisix-ingress-controller")}, trigger: ingress, class: fault.InvalidArgument, says: "source: prometheus"},
		{name: "Gwin's class", objects: []string{ofClass("gwin-default")}, trigger: ingress, class: fault.InvalidArgument, says: "Yandex Cloud"},
		{name: "through a Gateway", objects: envoy, trigger: route, value: 300, cannotWake: true},
		{name: "no such Gateway", objects: envoy[1:], trigger: route, class: fault.NotFound, says: "parentRefs"},
		{name: "a controller without that kind", objects: envoy, trigger: route + " controller=ingress-nginx", class: fault.InvalidArgument, says: "serves no HTTPRoute"},
		{name: "a Service behind two controllers", objects: append([]string{ofClass("nginx")}, envoy...), trigger: service, value: 301},
		{name: "a Service behind an unknown one too", objects: append([]string{ofClass("apisix")}, envoy...), trigger: service, class: fault.InvalidArgument, says: "set controller"},
		{name: "a Service behind Istio too", objects: append([]string{ofClass("istio")}, envoy...), trigger: service, class: fault.InvalidArgument, says: "may count too"},
		{name: "a Service with no Gateway API", objects: []string{ofClass("nginx")}, trigger: service, value: 1},
		{name: "a Service with no route", trigger: service, class: fault.FailedPrecondition, says: "such as istio"},
		{name: "a stranger's route does not stop a Service", objects: []string{ofClass("nginx"), gatewayYAML("odd", "x.io/y"), routeYAML("HTTPRoute", "secret/secret", "odd", foreignRule)}, trigger: service, value: 1},
		{name: "no such Ingress", trigger: ingress, class: fault.NotFound, says: "does not exist"},
		{name: "no such Service", trigger: "object=Service/gone controller=istio", class: fault.NotFound, says: "does not exist"},
		{name: "no such kind", trigger: route, class: fault.NotFound, says: "CRD"},
		{name: "not a route", trigger: "object=deploy/web", class: fault.InvalidArgument, says: "set object to an Ingress"},
		{name: "rule of an Ingress", objects: []string{ofClass("nginx")}, trigger: ingress + " rule=a", class: fault.InvalidArgument, says: "remove rule"},
		{name: "misspelt rule", objects: envoy, trigger: route + " rule=to-wb", class: fault.InvalidArgument, says: "to-web"},
		{name: "backend without Gwin", objects: envoy, trigger: route + " backend=a", class: fault.InvalidArgument, says: "remove backend"},
		{name: "unknown server", objects: envoy, trigger: route + " server=other", class: fault.InvalidArgument, says: "main"},
	}
	for i := range cases {
		cases[i].answer = answer
	}
	runCases(t, []string{serviceYAML("shop/web")}, cases)
}

func TestMeasuresAndScrapes(t *testing.T) {
	const shop, trigger = " namespace=shop ingress=shop service=web", "object=Ingress/shop"
	buckets := []string{"requests 10" + shop, "buckets 0 le=0.1" + shop, "buckets 8 le=0.5" + shop, "buckets 9.8 le=1" + shop, "buckets 10 le=+Inf" + shop}
	runCases(t, []string{ingressYAML("shop/shop", "nginx", "a.example/=web")}, []readCase{
		{name: "errors", answer: scraped("requests 8"+shop, "requests 2 farscale_failed=1"+shop), trigger: trigger + " measure=errors", value: 2},
		{name: "a first request", answer: scraped("first_request 1" + shop), trigger: trigger, active: true},
		{name: "a first request is no error", answer: scraped("first_request 1" + shop), trigger: trigger + " measure=errors"},
		{name: "a first error", answer: scraped("first_request 1 farscale_failed=1" + shop), trigger: trigger + " measure=errors", active: true},
		{name: "median", answer: scraped(buckets...), trigger: trigger + " measure=latency quantile=0.5", value: 0.35, active: true},
		{name: "past the last bucket", answer: scraped(buckets...), trigger: trigger + " measure=latency quantile=0.99", value: 1, active: true, finding: "LatencyAboveBuckets"},
		{name: "idle latency", answer: scraped("requests 0"+shop, "buckets 0 le=1"+shop, "buckets 0 le=+Inf"+shop), trigger: trigger + " measure=latency"},
		{name: "dropped histogram", answer: scraped("requests 10" + shop), trigger: trigger + " measure=latency", class: fault.FailedPrecondition, says: "request_duration_seconds_bucket"},
		{name: "no series", answer: scraped(), trigger: trigger},
		{name: "never scraped", answer: answerOf(), trigger: trigger, class: fault.FailedPrecondition, says: "--enable-metrics"},
		{name: "no longer scraped", answer: answerOf("requests 1"+shop, "newest 151", "alive 1"), trigger: trigger + " window=5m", class: fault.FailedPrecondition, says: "2m30s"},
		{name: "no scrape in the window", answer: answerOf("newest 45"), trigger: trigger + " window=30s", class: fault.FailedPrecondition, says: "four scrape intervals"},
		{name: "no heartbeat", answer: answerOf("requests 7"+shop, "newest 5"), trigger: trigger, value: 7},
		{name: "a pod is not scraped", answer: scraped("requests 7"+shop, "pods 1 farscale_pod=0", "pods 1 farscale_pod=4"), trigger: trigger, value: 7, gap: "fails to scrape 1", finding: "ControllerPartlyScraped"},
	})
}

func TestAThresholdIgnoresAFirstRequest(t *testing.T) {
	caller := callerIn("shop", "object=Ingress/shop")
	trigger := sourceAnswering(t, scraped("first_request 1 namespace=shop ingress=shop")).Parse(source.NewMetadata(caller.Metadata))
	view := sourcetest.View(t, ingressYAML("shop/shop", "nginx", "a.example/=web"))
	got, err := trigger.Read(t.Context(), &source.Request{Caller: caller, Namespace: "shop", ActivationSet: true, Cluster: kube.Reader{View: view}})
	if err != nil || got.Activity != source.ByValue {
		t.Errorf("activity %v, %v; want it left to the value", got.Activity, err)
	}
}

func TestOnlyTheUsualWindowsQueryTheWholeCluster(t *testing.T) {
	view := sourcetest.View(t, ingressYAML("shop/shop", "nginx", "a.example/=web"))
	for window, narrowed := range map[string]bool{"30s": false, "120s": false, "5m": false, "121s": true, "1h": true} {
		var query string
		s := sourceOf(t, configAsking(t, func(asked string) model.Vector {
			query = asked
			return scraped("requests 1 namespace=shop ingress=shop service=web")
		}))
		if got := sourcetest.Read(t, s, view, callerIn("shop", "object=Ingress/shop window="+window)); got.Err != nil || strings.Contains(query, "shop") != narrowed {
			t.Errorf("window %s: narrowed should be %v: %v\n%s", window, narrowed, got.Err, query)
		}
	}
}

// BenchmarkRead shows that a reading does not grow with the cluster.
func BenchmarkRead(b *testing.B) {
	for _, routes := range []int{10, 1000} {
		objects := []string{serviceYAML("shop/s7"), gatewayYAML("edge", "traefik.io/gateway-controller"), routeYAML("HTTPRoute", "shop/web", "edge", ruleTo("web"))}
		lines := []string{"requests 1 router=httproute-shop-web-gw-infra-edge-ep-web-0-" + hash + "@kubernetesgateway"}
		for i := range routes {
			objects = append(objects, ingressYAML(fmt.Sprint("shop/r", i), "traefik", fmt.Sprint("a.example/=s", i)))
			lines = append(lines, fmt.Sprintf("requests 1 service=shop-s%d-80@kubernetes", i),
				fmt.Sprintf("requests 1 service=shop-s%[1]d-80@kubernetes router=shop-r%[1]d-a-example@kubernetes", i))
		}
		s, view := sourceAnswering(b, scraped(lines...)), sourcetest.View(b, objects...)
		for _, object := range []string{"Ingress/r7", "HTTPRoute/web", "Service/s7"} {
			b.Run(fmt.Sprint(routes, " routes/", object), func(b *testing.B) {
				caller := callerIn("shop", "object="+object)
				trigger := s.Parse(source.NewMetadata(caller.Metadata))
				request := &source.Request{Caller: caller, Namespace: "shop", Cluster: kube.Reader{View: view, Asker: backend.Asker{Namespace: "shop"}}}
				read := func() {
					if got, err := trigger.Read(b.Context(), request); err != nil || got.Value != 1 {
						b.Fatal(got, err)
					}
				}
				read()
				b.ReportAllocs()
				for b.Loop() {
					read()
				}
			})
		}
	}
}
