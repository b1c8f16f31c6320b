// Package promql is the prometheus source: any query, confined to a namespace.
package promql

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/farscale/farscale/scaler/backend"
	"github.com/farscale/farscale/scaler/backend/prometheus"
	"github.com/farscale/farscale/scaler/config"
	"github.com/farscale/farscale/scaler/fault"
	"github.com/farscale/farscale/scaler/source"
)

type querySource struct {
	servers *prometheus.Servers
	limits  config.Limits
}

// New returns the prometheus source.
func New(servers *prometheus.Servers, limits config.Limits) source.Source {
	return &querySource{servers, limits}
}

type trigger struct {
	*querySource
	query          query
	server         string
	namespaceLabel string
	zeroOnMissing  bool
	target         float64

	// plans holds a func() (plan, error) for each namespace that was read.
	plans sync.Map
}

// plan is what a trigger sends for one namespace, and where.
type plan struct {
	server *prometheus.Server
	label  string
	text   string
	// confirmEmpty is set when an empty answer would read as 0. A scalar is never empty.
	confirmEmpty bool
	unscraped    string
}

func (s *querySource) Parse(m *source.Metadata) source.Trigger {
	m.Require("query", "set it to PromQL that returns one number, like sum(rate(http_requests_total[2m]))")
	parsed, _ := source.Parsed(m, "query", func(text string) (query, error) { return parseQuery(text, s.limits) })
	return &trigger{
		querySource: s, query: parsed,
		server: m.Text("server"), namespaceLabel: m.Text("namespaceLabel"), zeroOnMissing: m.ZeroOnMissing(), target: m.TargetValue(),
	}
}

func (t *trigger) Spec() source.Spec {
	return source.Spec{Measure: "query", Target: t.target}
}

// UserDefined implements source.UserDefined.
func (*trigger) UserDefined() {}

func (t *trigger) Claims() []source.Claim { return t.query.claims }

// ReadObjects implements source.Remote. A query needs no object.
func (*trigger) ReadObjects(context.Context, *source.Request) error { return nil }

func (t *trigger) Read(ctx context.Context, request *source.Request) (source.Reading, error) {
	if err := t.query.withinLimits(t.limits, time.Now()); err != nil {
		return source.Reading{}, err
	}
	p, err := t.planFor(request.Namespace)
	if err != nil {
		return source.Reading{}, err
	}
	evidence := request.Evidence
	evidence.Readf("Prometheus %s: %s", p.server.Name(), p.text)
	asker := request.Cluster.Asker
	if len(t.query.claims) == 0 {
		asker.Denied = nil // A query with no selector reads no namespace's series.
	}
	answer, err := p.send(ctx, asker)
	if err != nil {
		return source.Reading{}, p.withQuery(err)
	}

	if len(answer.Value) == 0 {
		if !p.confirmEmpty {
			return source.Reading{}, p.withQuery(p.noSeries())
		}
		evidence.Stepf("no series, which onMissing reads as 0, since Prometheus has been scraping without a gap")
		return source.Reading{At: answer.At}, nil
	}
	sample := answer.Value[0]
	value := float64(sample.Value)
	if evidence != nil {
		evidence.Count(sample.Metric.String(), sample.Value.String())
	}
	switch {
	case math.IsNaN(value), math.IsInf(value, 0):
		return source.Reading{}, p.withQuery(fault.NoData("the query returns %v: guard its divisions, as in a / (b > 0)", value))
	case value < 0:
		return source.Reading{}, p.withQuery(fault.NoData("the query returns %v, which is negative: wrap it in clamp_min(..., 0) if that means no load", value))
	}
	return source.Reading{Value: value, At: answer.At}, nil
}

func (t *trigger) planFor(namespace string) (plan, error) {
	once, found := t.plans.Load(namespace)
	if !found {
		once, _ = t.plans.LoadOrStore(namespace, sync.OnceValues(func() (plan, error) { return t.newPlan(namespace) }))
	}
	return once.(func() (plan, error))() //nolint:forcetypeassert // Stored just above.
}

func (t *trigger) newPlan(namespace string) (plan, error) {
	server, err := t.servers.Named(t.server)
	if err != nil {
		return plan{}, err
	}
	allowed := server.NamespaceLabels()
	i := slices.Index(allowed, t.namespaceLabel)
	if i < 0 {
		i = slices.IndexFunc(allowed, func(label string) bool { return t.namespaceLabel == "" || strings.EqualFold(label, t.namespaceLabel) })
	}
	if i < 0 {
		return plan{}, fault.Invalid("namespaceLabel %s is not among the namespaceLabels of Prometheus %s: %s",
			fault.Quote(t.namespaceLabel), server.Name(), fault.Hint(t.namespaceLabel, allowed))
	}
	within := confinement{allowed[i], namespace, server.Matchers()}
	confined, err := confine(t.query.text, within)
	if err != nil {
		return plan{}, err
	}
	p := plan{server: server, label: allowed[i], text: confined.String()}
	if t.zeroOnMissing && confined.Type() == parser.ValueTypeVector {
		p.confirmEmpty, p.unscraped = true, unscrapedTargets(confined, within)
	}
	return p, nil
}

func (p plan) send(ctx context.Context, asker backend.Asker) (backend.Answer[model.Vector], error) {
	if p.confirmEmpty {
		return p.server.QueryOneOrNone(ctx, asker, p.text, p.unscraped)
	}
	return p.server.QueryOne(ctx, asker, p.text)
}

// withQuery adds the query at the end, so that clipping a long message keeps its advice.
func (p plan) withQuery(err error) error {
	return fmt.Errorf("%w; the query as sent: %s", err, fault.Clip(p.text, fault.MaxLineBytes))
}

func (p plan) noSeries() error {
	advice := "check the query"
	if others := slices.DeleteFunc(p.server.NamespaceLabels(), func(label string) bool { return label == p.label }); len(others) > 0 {
		advice += ", try namespaceLabel: " + strings.Join(others, " or ")
	}
	return fault.NoData("Prometheus %s has no series for the query: %s, or set onMissing: zero if none means no load", p.server.Name(), advice)
}
