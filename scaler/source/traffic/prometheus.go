package traffic

import (
	"context"
	"fmt"
	"slices"

	"github.com/prometheus/common/model"

	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/internal/route"
	"github.com/farscale/farscale/scaler/source"
	"github.com/farscale/farscale/scaler/source/traffic/internal/histogram"
)

// prometheusProvider is the provider of any controller that Prometheus scrapes.
type prometheusProvider struct {
	description
	controller controller
	results    *results
}

const whyNoBackend = "it picks a backend of a Gwin load balancer; for one backend of a route, set object to its Service"

func (all *results) provider(c controller) provider {
	p := &prometheusProvider{c.description(), c, all}
	p.unusedKeys = map[string]string{"backend": whyNoBackend}
	return p
}

func (*prometheusProvider) attached(context.Context, *subject) (bool, error) { return false, nil }

// narrow returns a copy of the subject, with only the backends that the controller serves.
func (p *prometheusProvider) narrow(s subject) (*subject, error) {
	s.backends = slices.DeleteFunc(slices.Clone(s.backends), func(b route.Backend) bool { return !slices.Contains(p.routes, b.Route.Kind) })
	switch {
	case s.backendName != "":
		return nil, fault.Invalid("remove backend: %s", whyNoBackend)
	case s.route != nil && !slices.Contains(p.routes, s.route.Kind):
		return nil, fault.Invalid("%s serves no %s: correct controller, or the route's class", p.name, s.route.Kind.Kind)
	case s.route == nil && len(s.backends) == 0 && !p.mesh:
		return nil, fault.NoData("no route of a kind that %s serves leads to %s: create one, or correct controller", p.name, &s)
	}
	return &s, nil
}

func (p *prometheusProvider) readObjects(ctx context.Context, whole *subject) error {
	for _, r := range whole.routes() {
		if _, err := whole.classesOf(ctx, r); err != nil {
			return err
		}
	}
	s, err := p.narrow(*whole)
	if err != nil {
		return err
	}
	return p.controller.findCollisions(ctx, s)
}

func (p *prometheusProvider) read(ctx context.Context, whole *subject) (flow, error) {
	s, err := p.narrow(*whole)
	if err != nil {
		return flow{}, err
	}
	server, err := p.results.servers.Named(s.server)
	if err != nil {
		return flow{}, err
	}
	key := resultKey{server, p.name, s.window, s.measure == latency, namespacePattern(s)}
	answer, err := p.results.get(ctx, s.Request, p.controller, key)
	if err != nil {
		return flow{}, err
	}
	scraped, err := answer.Value.scrapes(p.controller, key, p.results.freshness.ControllerScrape)
	if err != nil {
		return flow{}, err
	}
	picked, err := p.controller.pick(ctx, s, answer.Value)
	if err != nil {
		return flow{}, err
	}
	if s.Evidence != nil {
		p.explain(s, answer.Value, picked.shares, scraped)
	}

	total := picked.shares.total()
	f := flow{at: answer.At.Add(-scraped.age), sawRequest: total.firstRequest, cannotWake: picked.cannotWake}
	if down, found := answer.Value.number(partDown); found {
		f.partial = fault.NoData("Prometheus %s fails to scrape %v of the pods of %s, whose requests are not counted: see their errors on its page of targets", server.Name(), down, p.name)
	}
	switch s.measure {
	case requests:
		f.value = total.requests / scraped.coverage
	case failures:
		f.value, f.sawRequest = total.errors/scraped.coverage, total.firstError
	case latency:
		f.sawRequest = !total.idle()
		f.value, err = p.latency(s, picked.shares)
	}
	return f, err
}

func (p *prometheusProvider) latency(s *subject, picked shares) (float64, error) {
	exported := p.controller.exports()
	var all histogram.Histogram
	for _, share := range picked {
		if share.buckets.Complete() {
			all = all.Plus(share.buckets)
		}
	}
	if len(all) == 0 {
		if picked.total().requests == 0 {
			return 0, nil
		}
		return 0, fault.NoData("%s has requests, but Prometheus has no histogram of their latency: let %s export %s, and keep it in the scrape as classic buckets",
			s, p.name, exported.buckets[0])
	}
	value, capped := all.Quantile(s.quantile)
	value /= exported.unitsPerSecond
	s.Evidence.Stepf("the %v quantile through %s is %s s", s.quantile, p.name, source.Number(value))
	if capped {
		s.Evidence.Warn("LatencyAboveBuckets",
			fmt.Sprintf("the latency is above the highest bucket of %s, %s s, and reads as that", p.name, source.Number(value)),
			"give the controller's histogram buckets well above targetValue")
	}
	return value, nil
}

func (p *prometheusProvider) explain(s *subject, answer *result, picked shares, scraped scrapes) {
	for _, share := range picked {
		note := source.Number(share.fraction*share.requests) + " requests a second"
		if s.measure == failures {
			note = source.Number(share.errors) + " errors in " + note
		}
		if share.fraction < 1 {
			note += fmt.Sprintf(", estimated from its weight of %s%%", source.Number(100*share.fraction))
		}
		s.Evidence.Count(share.name, note)
	}
	if len(picked) == 0 {
		s.Evidence.Stepf("%s is being scraped and has no series for %s, which reads as 0", p.name, s)
	}
	if scraped.coverage < 1 && s.measure != latency {
		s.Evidence.Stepf("Prometheus saw %s for only %s%% of the last %s, so the rates are divided by that",
			p.name, source.Number(100*scraped.coverage), model.Duration(s.window))
	}
	if down, found := answer.number(partDown); found {
		s.Evidence.Warn("ControllerPartlyScraped",
			fmt.Sprintf("Prometheus fails to scrape %v of the pods of %s, whose requests are not counted", down, p.name),
			"unless those pods are shutting down, see their errors on Prometheus's page of targets")
	}
}
