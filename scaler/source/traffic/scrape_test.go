package traffic

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/sourcetest"
)

// pod is one of a controller's pods, and how Prometheus sees it.
type pod struct {
	interval, phase, lag float64
	// born and gone bound its life. It serves its rate all that time.
	born, gone, rate float64
	// Scrapes fail from failsFrom until failsUntil. In an outage, Prometheus makes none.
	failsFrom, failsUntil float64
	outage                bool
	// unmarked leaves out stale markers and up, as pushed metrics do.
	unmarked bool
	// reset is when its counters began again, if not 0.
	reset float64
}

const always, never = -1200.0, 1.0

// fleets are a controller whose pods all serve every route, and one with separate gateways.
var fleets = []struct{ trigger, beat, counter string }{
	{"object=Ingress/shop", nginxBeat, nginxRequests + " namespace=shop ingress=shop service=web"},
	{"object=Service/web controller=istio", istioBeat, istioRequests + " reporter=source source_workload=edge"},
}

// readPods reads the same pods as those of each of the fleets.
func readPods(t *testing.T, check func(sourcetest.Result) bool, pods ...pod) {
	t.Helper()
	view := sourcetest.View(t, ingressYAML("shop/shop", "nginx", "a.example/=web"), serviceYAML("shop/web"))
	for _, fleet := range fleets {
		stored := &store{tb: t}
		for i, p := range pods {
			p.scrape(stored, fmt.Sprint(" instance=pod", i), fleet.beat, fleet.counter)
		}
		if got := sourcetest.Read(t, sourceOf(t, configAsking(t, stored.query)), view, callerIn("shop", fleet.trigger)); !check(got) {
			t.Fatalf("%s reads %v, gap %+v, error %v, from %+v", fleet.trigger, got.Value, got.Gap, got.Err, pods)
		}
	}
}

func (p pod) scrape(into *store, instance, beat, counter string) {
	fails := func(at float64) bool { return at >= p.failsFrom && at < p.failsUntil }
	var tried, stored []float64
	for _, at := range every(p.interval, always+p.phase, -p.lag) {
		switch missed := at > p.gone || fails(at); {
		case at < p.born, at > p.gone+p.interval, fails(at) && p.outage, missed && p.unmarked:
		default:
			tried, stored = append(tried, at), append(stored, at)
		}
	}
	marked := func(value func(at float64) float64) func(float64) float64 {
		return func(at float64) float64 {
			if at > p.gone || fails(at) {
				return stale
			}
			return value(at)
		}
	}
	into.add(beat+instance, stored, marked(func(float64) float64 { return 1 }))
	into.add(counter+instance, stored, marked(func(at float64) float64 {
		if p.reset != 0 && at > p.reset {
			return p.rate * (at - p.reset)
		}
		return p.rate * (at - p.born)
	}))
	if !p.unmarked {
		into.add("up"+instance, tried, func(at float64) float64 {
			if at <= p.gone && fails(at) {
				return 0
			}
			return marked(func(float64) float64 { return 1 })(at)
		})
	}
}

// eachScrape runs a test on seeded scrapes, up to one a minute with 30 s of lag.
func eachScrape(t *testing.T, test func(t *testing.T, random *rand.Rand, newPod func() pod)) {
	t.Parallel()
	for seed := range uint64(24) {
		random := rand.New(rand.NewPCG(seed, 14))
		interval, lag, unmarked := []float64{15, 30, 60, 60}[seed%4], []float64{0, 8, 30}[seed%3], seed%5 == 0
		test(t, random, func() pod {
			return pod{interval: interval, phase: math.Round(1000*interval*random.Float64()) / 1000, lag: lag, born: always, gone: never, rate: 100, unmarked: unmarked}
		})
	}
}

func exactly(want float64) func(sourcetest.Result) bool {
	return func(got sourcetest.Result) bool {
		return got.Err == nil && got.Gap == nil && math.Abs(got.Value-want) < 1e-3*want
	}
}

func TestSteadyTrafficIsExactHoweverItIsScraped(t *testing.T) {
	eachScrape(t, func(t *testing.T, random *rand.Rand, newPod func() pod) {
		readPods(t, exactly(100), newPod())
		prompt := newPod()
		prompt.lag *= random.Float64()
		readPods(t, exactly(300), prompt, newPod(), newPod())
	})
}

func TestAnOutageOfPrometheusIsNoFallInTraffic(t *testing.T) {
	eachScrape(t, func(t *testing.T, random *rand.Rand, newPod func() pod) {
		pods := []pod{newPod(), newPod()}
		until, length, outage := -200*random.Float64(), 30+600*random.Float64(), random.IntN(2) == 0
		for i := range pods {
			pods[i].failsFrom, pods[i].failsUntil, pods[i].outage = until-length, until, outage
		}
		settled := -until > 3*pods[0].interval+pods[0].lag && (-until > 120+pods[0].interval || length > 120+pods[0].interval+300)
		readPods(t, func(got sourcetest.Result) bool {
			return exactly(200)(got) || (!settled && (got.Err != nil || (got.Gap != nil && got.Gap.Kind < source.Bounded && got.Value < 201)))
		}, pods...)
	})
}

func TestAPodThatFailsItsScrapesMakesALowerBound(t *testing.T) {
	eachScrape(t, func(t *testing.T, random *rand.Rand, newPod func() pod) {
		failing := newPod()
		failing.failsFrom, failing.failsUntil, failing.unmarked = -2*failing.interval-failing.lag-600*random.Float64(), never, false
		readPods(t, func(got sourcetest.Result) bool {
			return got.Err == nil && got.Gap != nil && got.Gap.Kind == source.Routine && got.Gap.AtLeast > 99.9 && got.Gap.AtLeast < 200.1
		}, newPod(), failing)
	})
}

func TestARollingRestartIsNoErrorAndNoSpike(t *testing.T) {
	eachScrape(t, func(t *testing.T, random *rand.Rand, newPod func() pod) {
		old, next := newPod(), newPod()
		old.gone = -300 * random.Float64()
		next.born = old.gone
		for total, pods := range map[float64][]pod{100: {old, next}, 200: {old, next, newPod()}} {
			readPods(t, func(got sourcetest.Result) bool {
				return got.Err == nil && got.Value < 1.1*total && (got.Gap != nil || exactly(total)(got))
			}, pods...)
		}
	})
}

func TestAPodThatFailsAScrapeAsItShutsDownIsNoError(t *testing.T) {
	t.Parallel()
	old := pod{interval: 60, phase: 55, born: always, gone: never, rate: 100, failsFrom: -10, failsUntil: never}
	readPods(t, func(got sourcetest.Result) bool {
		return got.Err == nil && got.Gap != nil && got.Gap.Kind == source.Estimated
	}, old, pod{interval: 60, born: always, gone: never, rate: 100})
}

func TestACounterThatWasResetStillCounts(t *testing.T) {
	eachScrape(t, func(t *testing.T, random *rand.Rand, newPod func() pod) {
		p := newPod()
		// It restarts just after a scrape, since what it counted in between is lost.
		p.reset = always + p.phase + p.interval*math.Floor((1200-200*random.Float64())/p.interval)
		readPods(t, func(got sourcetest.Result) bool { return got.Err == nil && got.Value > 60 && got.Value < 101 }, p)
	})
}

// HAProxy resets its counters at each reload, so they can be back above their old value within the window.
func TestACounterThatIsResetOftenStillCounts(t *testing.T) {
	t.Parallel()
	view := sourcetest.View(t, ingressYAML("shop/shop", "nginx", "a.example/=web"))
	for _, period := range []float64{45, 90, 105, 120} {
		for phase := 0.0; phase < period; phase += 15 {
			stored, times := &store{tb: t}, every(15, -604, 0)
			stored.add(fleets[0].beat, times, func(float64) float64 { return 1 })
			stored.add(fleets[0].counter, times, func(at float64) float64 { return 100 * (15 + math.Mod(at+604+phase, period)) })
			if got := sourcetest.Read(t, sourceOf(t, configAsking(t, stored.query)), view, callerIn("shop", fleets[0].trigger)); got.Err != nil || got.Value < 85 || got.Value > 101 {
				t.Errorf("reset every %v s, at %v: reads %v, %v; want about 100", period, phase, got.Value, got.Err)
			}
		}
	}
}

// Some pod of a mesh is nearly always new.
func TestALatePodBesideAnUnrelatedNewOne(t *testing.T) {
	t.Parallel()
	stored := &store{tb: t}
	pod{interval: 60, phase: 55, lag: 8, born: always, gone: never, rate: 100}.scrape(stored, " instance=late", istioBeat, fleets[1].counter)
	stored.add(istioBeat+" instance=new", []float64{-1}, func(float64) float64 { return 1 })
	got := sourcetest.Read(t, sourceOf(t, configAsking(t, stored.query)), sourcetest.View(t, serviceYAML("shop/web")), callerIn("shop", fleets[1].trigger))
	if !exactly(100)(got) && (got.Gap == nil || got.Gap.Kind < source.Estimated) {
		t.Errorf("reads %v, gap %+v, error %v; want 100, or a gap that is no error", got.Value, got.Gap, got.Err)
	}
}

func TestAnotherProgramsPodThatEndedIsNoSignOfLife(t *testing.T) {
	t.Parallel()
	stored := &store{tb: t}
	const members = "envoy_cluster_membership_total envoy_cluster_name="
	pod{interval: 15, born: always, gone: -40}.scrape(stored, "", members+"xds_cluster", members+"admin_port_cluster")
	view := sourcetest.View(t, gatewayYAML("eg", "gateway.envoyproxy.io/gatewayclass-controller"), routeYAML("HTTPRoute", "shop/site", "eg", ruleTo("web")))
	got := sourcetest.Read(t, sourceOf(t, configAsking(t, stored.query)), view, callerIn("shop", "object=HTTPRoute/site"))
	sourcetest.WantFault(t, got.Err, noData, "port 19001")
}

func TestOnePodInManyDoesNotKeepTheCountFromFalling(t *testing.T) {
	pods := make([]pod, 25)
	for i := range pods {
		pods[i] = pod{interval: 15, born: always, gone: never, rate: 4}
	}
	pods[0].failsFrom, pods[0].failsUntil = -300, never
	readPods(t, func(got sourcetest.Result) bool {
		return got.Err == nil && got.Gap != nil && got.Gap.Kind == source.Bounded && math.Abs(got.Gap.AtLeast-96) < 1e-6 && math.Abs(got.Gap.AtMost-100) < 1e-6
	}, pods...)
}

func TestScrapesOfOnePod(t *testing.T) {
	const web = " ingress=shop status=200"
	plain := []string{"0 " + nginxBeat, "100 " + nginxRequests + web + " namespace=shop service=web"}
	with := func(more string) []string { return []string{plain[0] + more, plain[1] + more} }
	monitored := []string{
		"0 " + nginxBeat + " job=monitor namespace=edge service=metrics",
		"100 " + nginxRequests + web + " job=monitor namespace=edge exported_namespace=shop service=metrics exported_service=web",
	}
	onPort := func(more string) []string {
		return []string{"0 " + istioBeat + more, "100 " + istioRequests + " reporter=source source_workload=a" + more}
	}
	const ingress, mesh = "object=Ingress/shop", "object=Service/web controller=istio"
	runCases(t, []string{ingressYAML("shop/shop", "nginx", "a.example/=web"), serviceYAML("shop/web")}, []readCase{
		{name: "under a ServiceMonitor", series: monitored, trigger: ingress, value: 100},
		{name: "twice, once with moved labels", series: append(monitored, plain...), trigger: ingress, value: 100},
		{name: "twice, by a pair of servers", series: append(with(" prometheus_replica=a"), with(" prometheus_replica=b")...), trigger: ingress, value: 100},
		{name: "twice, on both of Istio's ports", series: append(onPort(" instance=10.0.0.1:15020"), onPort(" job=stats instance=10.0.0.1:15090")...), trigger: mesh, value: 100},
		{name: "twice, for two containers", series: append(onPort(" container=a"), onPort(" container=b")...), trigger: mesh, value: 100},
		{name: "two pods on one address", series: append(with(" instance=10.0.0.1:81"), plain...), trigger: ingress, value: 200},
		{name: "through OpenTelemetry", series: []string{plain[0], "100 " + nginxRequests + "_total" + web + " namespace=shop service=web"}, trigger: ingress, value: 100},
		{name: "with no heartbeat", series: plain[1:], trigger: ingress, value: 100},
		{name: "a pod that never answered", series: append(with(""), "0 up", "down up instance=other"), trigger: ingress, value: 100, gap: "fails to scrape 1", finding: "ControllerPartlyScraped"},
		{name: "a stranger in a shared job", series: append(with(""), "0 up", "down up instance=other", "0 up instance=third"), trigger: ingress, value: 100},
		{name: "a wrong port of the pod", series: append(with(" pod=a"), "0 up pod=a", "down up instance=other pod=a"), trigger: ingress, value: 100},
		{name: "a sidecar of another Service is down", series: append(onPort(""), "0 up", "0 "+istioBeat+" instance=other", "down up instance=other"), trigger: mesh, value: 100},
	})
}
