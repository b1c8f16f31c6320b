package traffic

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/internal/kinds"
	"github.com/farscale/farscale/scaler/kube"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

// crowd is a set-up with many of something.
type crowd struct {
	name, trigger string
	// own says that they are the subject's, so that a reading has to visit each.
	own bool
	// make returns the objects and the answer's lines for a size.
	make func(size int) (objects, lines []string)
}

// numbered writes each format once for each number below size.
func numbered(size int, formats ...string) (texts []string) {
	for _, format := range formats {
		for i := range size {
			texts = append(texts, strings.ReplaceAll(format, "#", fmt.Sprint(i)))
		}
	}
	return texts
}

func crowds() []crowd {
	const site, web = "object=Ingress/site", "object=Service/web"
	ingresses := func(class string, lines ...string) func(int) ([]string, []string) {
		return func(size int) ([]string, []string) {
			return numbered(size, ingressYAML("shop/r#", class, "h#.example/=web")), numbered(size, lines...)
		}
	}
	hosts := func(class string, lines ...string) func(int) ([]string, []string) {
		return func(size int) ([]string, []string) {
			return []string{ingressYAML("shop/site", class, numbered(size, "h#.example/=web")...)}, numbered(size, lines...)
		}
	}
	rules := func(busy bool) func(int) ([]string, []string) {
		return func(size int) (objects, lines []string) {
			for _, match := range numbered(size, "h#") {
				if busy {
					lines = append(lines, fmt.Sprintf("requests 1 service=shop-site-%.10x@kubernetescrd", sha256.Sum256([]byte(match))))
				}
			}
			spec := "spec: {routes: [" + strings.Join(numbered(size, "{match: h#, services: [{name: web, port: 80}]}"), ", ") + "]}"
			return []string{objectYAML(kinds.TraefikGroup+"/v1alpha1", "IngressRoute", "shop/site", "", spec)}, lines
		}
	}
	const service, router = "requests 1 service=shop-web-80@kubernetes", "requests 1 service=shop-web-80@kubernetes router=web-shop-"
	return []crowd{
		{"nginx, routes to one Service", web, true, ingresses("nginx", "requests 1 namespace=shop service=web ingress=r#")},
		{"Traefik, routes to one Service", web, true, ingresses("traefik", service, router+"r#-h#-example@kubernetes")},
		{"Traefik, hosts", site, true, hosts("traefik", service, router+"site-h#-example@kubernetes")},
		{"Traefik, hosts beside routes", site, true, func(size int) ([]string, []string) {
			ours, lines := hosts("traefik", service, router+"site-h#-example@kubernetes")(size)
			theirs, more := ingresses("traefik", router+"r#-h#-example@kubernetes")(size)
			return slices.Concat(ours, theirs), slices.Concat(lines, more)
		}},
		{"Traefik, rules", "object=IngressRoute/site", true, rules(true)},
		{"Traefik, idle rules", web, true, rules(false)},
		{"Kong, routes to one Service", web, true, ingresses("kong", "requests 1 route=shop.r#.web.h#.example.80")},
		{"Kong, hosts", site, true, hosts("kong", "requests 1 route=shop.site.web.h#.example.80")},
		{"Contour, routes to one Service", web, true, ingresses("contour", "requests 1 envoy_cluster_name=shop_web_80")},
		{"idle beside deleted routes", site, false, func(size int) ([]string, []string) {
			return []string{ingressYAML("shop/site", "kong", "a.example/=web"), ingressYAML("bank/pay", "kong", "b.example/=pay"), serviceYAML("bank/pay")},
				append(numbered(size, "requests 0 route=bank.gone#.pay.b.example.80"), "requests 1 route=bank.pay.pay.b.example.80")
		}},
		{"idle beside routes to one Service", site, false, func(size int) ([]string, []string) {
			return append(numbered(size, ingressYAML("bank/r#", "contour", "h#.example/=pay")), ingressYAML("shop/site", "contour", "a.example/=web"), serviceYAML("bank/pay")),
				[]string{"requests 1 envoy_cluster_name=bank_pay_80"}
		}},
		{"another namespace's rules to the Service, with no grant", web, false, func(size int) ([]string, []string) {
			spec := "spec: {routes: [" + strings.Join(numbered(size, "{match: h#, services: [{namespace: shop, name: web, port: 80}]}"), ", ") + "]}"
			return []string{ingressYAML("shop/site", "traefik", "a.example/=web"), objectYAML(kinds.TraefikGroup+"/v1alpha1", "IngressRoute", "bank/site", "", spec)}, nil
		}},
		{"Istio beside TCP Services", web + " controller=istio", false, func(size int) ([]string, []string) {
			return nil, numbered(size, "tcp 1 destination_service_namespace=bank destination_service_name=db#")
		}},
	}
}

// reader returns a function that reads the trigger, with every cache warm.
func (c crowd) reader(tb testing.TB, size int) func() {
	tb.Helper()
	objects, lines := c.make(size)
	caller, view := callerIn("shop", c.trigger), sourcetest.View(tb, append(objects, serviceYAML("shop/web"))...)
	trigger := sourceAnswering(tb, scraped(lines...)).Parse(source.NewMetadata(caller.Metadata))
	request := &source.Request{Caller: caller, Namespace: "shop", Cluster: kube.Reader{View: view, Asker: backend.Asker{Namespace: "shop"}}}
	want := 0.0
	if c.own && len(lines) > 0 {
		want = float64(size)
	}
	read := func() {
		if got, err := trigger.Read(tb.Context(), request); err != nil || got.Gap != nil || got.Value != want {
			tb.Fatalf("reads %+v, %v; want %v", got, err, want)
		}
	}
	read()
	return read
}

func TestAReadingGrowsOnlyWithItsOwnRoutes(t *testing.T) {
	for _, c := range crowds() {
		few, many := testing.AllocsPerRun(3, c.reader(t, 20)), testing.AllocsPerRun(3, c.reader(t, 160))
		limit := few + 20
		if c.own {
			limit = 9 * few
		}
		if many > limit {
			t.Errorf("%s: %v allocations for 20, and %v for 160", c.name, few, many)
		}
	}
}

func BenchmarkReadInACrowd(b *testing.B) {
	for _, c := range crowds() {
		for _, size := range []int{100, 1000} {
			b.Run(fmt.Sprint(c.name, "/", size), func(b *testing.B) {
				read := c.reader(b, size)
				b.ReportAllocs()
				for b.Loop() {
					read()
				}
			})
		}
	}
}
